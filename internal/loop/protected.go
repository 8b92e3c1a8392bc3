package loop

import (
	"context"
	"path"
	"regexp"
	"slices"
	"strings"

	"ralph/internal/agent"
	"ralph/internal/check"
	"ralph/internal/check/guard"
	"ralph/internal/text/cut"
)

// maxReason is the most bytes of a session's message that are shown as its reason for a protected change.
const maxReason = 2000

// protectedChange is what a session did to files that a writer could open for it.
type protectedChange struct {
	// tree holds the session's files before anything was undone.
	tree  string
	paths []string
}

// refusals remembers the violations of a story's sessions.
type refusals struct {
	// wanted are the guarded paths that sessions tried to change.
	wanted []string
	// told are the violations that have been put to a session.
	told []string
}

// violated returns the failure for the violations in tree, which have been undone. It is final when a session has
// already been told of one that only a writer can allow, since more sessions would not help.
func (w *work) violated(tree string, violations []guard.Violation) *failure {
	f := &failure{reason: "The session made changes that are not allowed. They were undone, and the rest was kept."}
	var lines, paths []string
	repeated := false
	for _, v := range violations {
		line := v.Path + ": " + v.Reason
		lines = append(lines, line)
		if v.Allowable && !slices.Contains(w.wanted, v.Path) && len(w.wanted) < maxListed {
			w.wanted = append(w.wanted, v.Path)
		}
		if w.mayHold(v) {
			paths, repeated = append(paths, v.Path), repeated || slices.Contains(w.told, line)
		}
	}
	w.told, f.output = append(w.told, lines...), strings.Join(cut.List(lines, maxListed), "\n")
	if len(paths) > 0 {
		f.protected = &protectedChange{tree: tree, paths: slices.Compact(slices.Sorted(slices.Values(paths)))}
	}
	if repeated {
		f.needsWriter("Two sessions made the same change, which only someone with write access can allow, to")
	}
	return f
}

// mayHold reports whether a violation may be kept in the record for a writer to allow. What looks like a secret must
// not be pushed, and no story needs to write its own status.
func (w *work) mayHold(v guard.Violation) bool { return v.Allowable && !v.Secret && !w.owns(v.Path) }

// needsWriter makes a failure with a protected change final. The files' names complete the reason.
func (f *failure) needsWriter(reason string) {
	f.reason, f.final = reason+" `"+strings.Join(cut.List(f.protected.paths, maxListed), "`, `")+"`.", true
}

// necessity finds the words that turn a mention of a file into a reason for changing it.
var necessity = regexp.MustCompile(`(?i)\b(because|needs?|needed|must|requires?|required|necessary|(has|have|had) to|otherwise)\b`)

// reasonFor returns what a session said of why it needs one of the paths, or "". Its prompt asks for the BLOCKED
// promise; a line that names the file and says why counts too.
func reasonFor(paths []string, promise agent.Promise, message string) string {
	if promise.Blocked && promise.Text != "" {
		return promise.Text
	}
	for line := range strings.Lines(message) {
		named := func(name string) bool { return strings.Contains(line, path.Base(name)) }
		if necessity.MatchString(line) && slices.ContainsFunc(paths, named) {
			return strings.TrimSpace(line)
		}
	}
	return ""
}

// holdable returns a session's tree without the violations that may not be held, and the paths that it then needs
// opened. There are none if nothing of the protected change is left.
func (w *work) holdable(ctx context.Context, tree string) (_ string, paths []string, err error) {
	for range maxUndos {
		diff, err := check.Compare(ctx, w.Repo, w.rules(), w.diff.Before, tree)
		if err == nil {
			diff.Violations, err = w.excuseMergedSides(ctx, tree, diff.Violations)
		}
		if err != nil {
			return "", nil, err
		}
		if barred := slices.DeleteFunc(slices.Clone(diff.Violations), w.mayHold); len(barred) > 0 {
			if tree, err = w.undo(tree, barred); err != nil {
				return "", nil, err
			}
			continue
		}
		for _, v := range diff.Violations {
			paths = append(paths, v.Path)
		}
		return tree, slices.Compact(paths), nil
	}
	return "", nil, nil
}

// withProtected returns the draft of a blocked story with its protected change, if that was its failure, and the files
// in it that a writer has to open.
func (w *work) withProtected(ctx context.Context, d draft, f *failure) (_ draft, paths []string, err error) {
	if f.protected == nil {
		return d, nil, nil
	}
	tree, paths, err := w.holdable(ctx, f.protected.tree)
	if len(paths) > 0 {
		d.after = tree
	}
	return d, paths, err
}
