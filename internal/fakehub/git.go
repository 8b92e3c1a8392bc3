package fakehub

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	gitTimeout = 2 * time.Minute
	zeroSHA    = "0000000000000000000000000000000000000000"
	heads      = "refs/heads/"
)

var shaPattern = regexp.MustCompile(`^[0-9a-f]{40}$`)

// Files maps paths to contents. A content made by [Executable], [Symlink], [Submodule] or [LFS], or [Deleted], has
// that meaning.
type Files map[string]string

const (
	modeMark = "\x00fakehub:"
	// Deleted, as a file's content, removes the file.
	Deleted = modeMark + "000000"
)

// Executable is the content of a file with its executable bit set.
func Executable(content string) string { return modeMark + "100755" + content }

// Symlink is the content of a symbolic link.
func Symlink(target string) string { return modeMark + "120000" + target }

// Submodule is the content of a link to a commit of another repository.
func Submodule(sha string) string { return modeMark + "160000" + sha }

func (r *Repo) dir() string { return filepath.Join(r.hub.dir, strconv.FormatInt(r.id, 10)+".git") }

// command prepares git to run in the repository, apart from the machine's own configuration.
func (r *Repo) command(ctx context.Context, args ...string) *exec.Cmd {
	settings := []string{"-c", "core.fsync=none", "-c", "uploadpack.allowAnySHA1InWant=true", "-c", "uploadpack.allowFilter=true"}
	cmd := exec.CommandContext(ctx, "git", append(settings, args...)...)
	cmd.Dir = r.dir()
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + r.dir(), "GIT_DIR=" + r.dir(), "GIT_CONFIG_NOSYSTEM=1", "LC_ALL=C",
	}
	cmd.WaitDelay = 10 * time.Second
	return cmd
}

// rawGit returns git's output exactly.
func (r *Repo) rawGit(stdin string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(r.hub.ctx, gitTimeout)
	defer cancel()
	cmd := r.command(ctx, args...)
	var stdout, stderr bytes.Buffer
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	if err := cmd.Run(); err != nil {
		return "", fmt.Errorf("running git %s: %w: %s", args[0], err, bytes.TrimSpace(stderr.Bytes()))
	}
	return stdout.String(), nil
}

func (r *Repo) git(stdin string, args ...string) (string, error) {
	out, err := r.rawGit(stdin, args...)
	return strings.TrimSpace(out), err
}

// saidNo reports whether git exited with 1, which is how its queries answer no.
func saidNo(err error) bool {
	exit, ok := errors.AsType[*exec.ExitError](err)
	return ok && exit.ExitCode() == 1
}

// materialise makes the git repository the first time that it is needed.
func (r *Repo) materialise() error {
	if r.refs != nil {
		return nil
	}
	// A directory that is there already holds another hub's refs.
	if err := errors.Join(os.MkdirAll(r.hub.dir, 0o755), os.Mkdir(r.dir(), 0o755)); err != nil {
		return fmt.Errorf("creating a git repository: %w", err)
	}
	if _, err := r.git("", "init", "--quiet", "--bare", "--template=", "--initial-branch="+r.defaultBranch); err != nil {
		return err
	}
	refs := map[string]string{}
	if len(r.seed) > 0 {
		sha, err := r.importCommit("admin", "", "Initial commit", r.seed)
		if err != nil {
			return err
		}
		if _, err := r.git("", "update-ref", heads+r.defaultBranch, sha); err != nil {
			return err
		}
		refs[heads+r.defaultBranch] = sha
	}
	r.refs, r.seed = refs, nil
	return nil
}

// withGit runs f with the repository locked and on disk.
func withGit[T any](r *Repo, f func() (T, error)) (T, error) {
	defer r.lock()()
	if err := r.materialise(); err != nil {
		var zero T
		return zero, err
	}
	return f()
}

// importCommit writes a commit that changes files, and moves no ref.
func (r *Repo) importCommit(author, parent, message string, files Files) (string, error) {
	var stream strings.Builder
	fmt.Fprintf(&stream, "commit refs/import\nmark :1\ncommitter %s\ndata %d\n%s\n\n", r.hub.identity(author), len(message)+1, message)
	if parent != "" {
		fmt.Fprintf(&stream, "from %s\n", parent)
	}
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
	for _, path := range slices.Sorted(maps.Keys(files)) {
		mode, content := "100644", files[path]
		if content == Deleted {
			fmt.Fprintf(&stream, "D \"%s\"\n", quote.Replace(path))
			continue
		}
		if rest, ok := strings.CutPrefix(content, modeMark); ok {
			mode, content = rest[:len(mode)], rest[len(mode):]
		}
		if mode == "160000" {
			fmt.Fprintf(&stream, "M %s %s \"%s\"\n", mode, content, quote.Replace(path))
			continue
		}
		if large, ok := strings.CutPrefix(content, lfsMark); ok {
			r.lfs.objects[lfsID(large)], content = large, LFSPointer(large)
		}
		fmt.Fprintf(&stream, "M %s inline \"%s\"\ndata %d\n%s\n", mode, quote.Replace(path), len(content), content)
	}
	stream.WriteString("\nget-mark :1\nreset refs/import\n")
	return r.git(stream.String(), "fast-import", "--quiet")
}

// resolve finds the commit that a ref, a branch's or tag's name, or a full SHA stands for.
func (r *Repo) resolve(name string) (string, error) {
	if err := r.materialise(); err != nil {
		return "", err
	}
	for _, prefix := range []string{"", "refs/", heads, "refs/tags/"} {
		if sha, ok := r.refs[prefix+name]; ok {
			return sha, nil
		}
	}
	if r.isTip(name) || r.hasObject(name, "commit") {
		return name, nil
	}
	return "", unprocessable("No commit found for SHA: " + name)
}

func (r *Repo) isTip(sha string) bool {
	for _, tip := range r.refs {
		if tip == sha {
			return true
		}
	}
	return false
}

func (r *Repo) hasObject(sha, kind string) bool {
	if !shaPattern.MatchString(sha) {
		return false
	}
	found, err := r.git("", "cat-file", "-t", sha)
	return err == nil && found == kind
}

func (r *Repo) isAncestor(ancestor, of string) (bool, error) {
	_, err := r.git("", "merge-base", "--is-ancestor", ancestor, of)
	if saidNo(err) {
		return false, nil
	}
	return err == nil, err
}
