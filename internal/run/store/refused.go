package store

import (
	"fmt"
	"regexp"

	"ralph/internal/git"
	"ralph/internal/record"
)

// The refusals that are about a commit's files, in GitHub's words.
var (
	tooLarge       = regexp.MustCompile(`(?i)GH001\b|file size limit|large files detected|file size must be|maximum file size`)
	holdsSecret    = regexp.MustCompile(`(?i)push protection|cannot contain secrets|GH009\b|secrets? detected`)
	restrictedFile = regexp.MustCompile(`(?i)file (path|extension)s? .*(restricted|too long|length)|restricted file`)
	needsWorkflows = regexp.MustCompile("(?i)without `?workflows?`? (permission|scope)")
)

func (s *Store) refused(rejected *git.RejectedError) error {
	refused := &record.RefusedError{Output: rejected.Reason}
	switch {
	case tooLarge.MatchString(rejected.Reason):
		refused.Content, refused.Reason = true, "GitHub refused the commit, because a file in it is too large. Remove that file, or have a test make it."
	case holdsSecret.MatchString(rejected.Reason):
		refused.Content, refused.Reason = true, "GitHub's push protection refused the commit, because a file in it holds what looks like a secret. "+
			"Use a value that is plainly not real."
	case restrictedFile.MatchString(rejected.Reason):
		refused.Content, refused.Reason = true, "GitHub refused the commit, because the repository's rules do not allow one of its files. Do without that file."
	case needsWorkflows.MatchString(rejected.Reason):
		refused.Reason = "GitHub refused the push, because the base branch has changed workflow files, which the App may not push. " +
			"Merge it into the branch yourself, or grant the App the Workflows permission."
	case len(rejected.Refs) == 1 && rejected.Refs[0] == s.RecordRef():
		refused.Reason = fmt.Sprintf("GitHub refused the push of the run's record, `%s`. The operator can set `RALPH_RECORD_PREFIX` "+
			"to a prefix that it accepts, such as `refs/heads/ralph-records/`.", s.RecordRef())
	default:
		refused.Reason = "GitHub refused the push to the branch. Check the repository's rules for Ralph's branches."
	}
	return refused
}
