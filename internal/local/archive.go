package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"
	"time"

	"ralph/internal/agent/memory"
	"ralph/internal/git"
	"ralph/internal/git/checkout"
	"ralph/internal/prd"
	"ralph/internal/prd/source"
)

// lastBranchFile is where another tool notes the branch of its last run, beside the PRD.
const lastBranchFile = ".last-branch"

// maxVersions bounds how far back the PRD of another tool's last run is looked for.
const maxVersions = "20"

// Archive copies the stories and the progress log to archive/DATE-NAME beside the stories, and returns that directory.
// They are the named branch's, if it holds stories and is not the one in use; otherwise they are those on disk.
func (r *Repo) Archive(ctx context.Context, stories source.Source, progress, branch string) (string, error) {
	if stories.Path() == beadsDir {
		return "", errors.New("beads keep their own history, so there is nothing to archive")
	}
	from := os.DirFS(r.Root)
	p, _, err := stories.Read(from)
	if err != nil {
		return "", err
	}
	current, err := r.Branch(ctx)
	if err != nil {
		return "", err
	}
	if branch != "" && branch != current {
		tip, err := r.user.Resolve(branchRef(branch))
		if err != nil {
			return "", err
		}
		if tip != "" {
			if _, _, err := stories.Read(r.user.Tree(tip)); err == nil {
				from = r.user.Tree(tip)
			}
		}
	}
	return r.archive(from, stories, progress, cmp.Or(branch, p.BranchName, current))
}

func (r *Repo) archive(from fs.FS, stories source.Source, progress, branch string) (string, error) {
	root, err := os.OpenRoot(r.Root)
	if err != nil {
		return "", err
	}
	defer root.Close()
	beside := path.Dir(stories.Path())
	first := path.Join(beside, prd.ArchiveDir(time.Now(), branch))
	if checkout.Obstacle(root, path.Dir(first)) != "" {
		return "", fmt.Errorf("%s is not an ordinary directory; move it out of the way", path.Dir(first))
	}
	dir := first
	for n := 2; !modified(path.Join(r.Root, dir)).IsZero(); n++ {
		dir = fmt.Sprintf("%s-%d", first, n)
	}
	keep := func(name, as string) error {
		data, err := memory.ReadBytes(from, name, maxStoryFileSize)
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("archiving %s: %w", name, err)
		}
		return writeFile(root, git.Edit{Path: path.Join(dir, as), Content: data})
	}
	err = fs.WalkDir(from, stories.Path(), func(name string, _ fs.DirEntry, err error) error {
		if err != nil || !stories.Owns(name) {
			return err
		}
		return keep(name, strings.TrimPrefix(name, beside+"/"))
	})
	return dir, errors.Join(err, keep(progress, path.Base(progress)))
}

// archivePrevious archives the PRD that the present one replaced, if that named another branch, and restarts the log.
func (r *Run) archivePrevious(ctx context.Context) error {
	if !r.files.source.Owns(r.journal.Source) {
		return nil
	}
	now, _, err := r.files.source.Read(os.DirFS(r.repo.Root))
	if err != nil || now.BranchName == "" {
		return err
	}
	versions, named, err := r.previousVersions(ctx)
	if err != nil {
		return err
	}
	for _, version := range versions {
		from := r.git.Tree(version)
		old, _, err := r.files.source.Read(from)
		if err != nil || old.BranchName == "" || old.BranchName == now.BranchName || named != "" && old.BranchName != named {
			continue
		}
		dir, err := r.repo.archive(from, r.files.source, r.journal.Progress, old.BranchName)
		if err != nil {
			return err
		}
		r.worked = true
		r.opts.Notify(fmt.Sprintf("The PRD's branch was %s, so the old PRD and its progress log are now in %s.", old.BranchName, dir))
		return r.restartLog(dir)
	}
	return nil
}

// restartLog moves the log on disk, which may be newer than the archived one, into the archive.
func (r *Run) restartLog(archive string) error {
	log, err := memory.ReadBytes(os.DirFS(r.repo.Root), r.journal.Progress, maxStoryFileSize)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	name := path.Join(archive, path.Base(r.journal.Progress))
	if archived := string(contents(path.Join(r.repo.Root, name))); strings.Contains(string(log), archived) {
		return r.files.write([]git.Edit{{Path: name, Content: log}, {Path: r.journal.Progress}})
	}
	// This log is not the old run's.
	return nil
}

// previousVersions returns the trees that may hold the previous PRD, likeliest first, and its branch if that is known.
func (r *Run) previousVersions(ctx context.Context) (versions []string, branch string, err error) {
	last, err := r.repo.journal.read()
	if err != nil {
		return nil, "", err
	}
	if last.Source == r.journal.Source {
		if files, err := r.repo.user.Resolve(storyFilesRef(last.Branch)); err != nil || files != "" {
			return []string{files}, "", err
		}
	}
	branch = strings.TrimSpace(memory.Read(os.DirFS(r.repo.Root), path.Join(path.Dir(r.journal.Source), lastBranchFile)))
	if branch == "" {
		return []string{r.branch.tip}, "", nil
	}
	out, err := r.git.Run(ctx, gitCall("rev-list", "-n", maxVersions, r.branch.tip, "--", ":(literal)"+r.journal.Source))
	return strings.Fields(out.Line()), branch, err
}
