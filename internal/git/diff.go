package git

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Changes lists the differences between two trees or commits, given their full ids.
func (r *Repo) Changes(ctx context.Context, from, to string) ([]Change, error) {
	if from == to {
		return nil, nil
	}
	if changes, ok := r.compare(from, to); ok {
		return changes, nil
	}
	return r.diffTree(ctx, from, to)
}

func (r *Repo) diffTree(ctx context.Context, from, to string) ([]Change, error) {
	out, err := r.git(ctx, "diff-tree", "-r", "-z", "--raw", "--no-abbrev", "--find-renames", from, to)
	if err != nil {
		return nil, err
	}
	var changes []Change
	for fields := out.Fields(); len(fields) > 0; {
		meta := strings.Fields(strings.TrimPrefix(fields[0], ":"))
		if len(meta) != 5 || len(fields) < 2 || meta[4][0] == 'R' && len(fields) < 3 {
			return nil, fmt.Errorf("reading git's diff: unexpected %q", fields[0])
		}
		c := Change{
			Kind: Modified, Path: fields[1], OldPath: fields[1],
			OldMode: meta[0], NewMode: meta[1], OldObject: meta[2], NewObject: meta[3],
		}
		fields = fields[2:]
		switch ChangeKind(meta[4][0]) {
		case Added:
			c.Kind, c.OldMode, c.OldObject = Added, "", ""
		case Deleted:
			c.Kind, c.NewMode, c.NewObject = Deleted, "", ""
		case Renamed:
			c.Kind, c.Path, fields = Renamed, fields[0], fields[1:]
		}
		changes = append(changes, c)
	}
	return changes, nil
}

// Patch returns a diff for reading, with that many lines of context, cut off at limit bytes.
func (r *Repo) Patch(ctx context.Context, from, to string, contextLines, limit int) (string, error) {
	out, err := r.Run(ctx, Call{Limit: limit, Args: []string{
		"diff-tree", "-r", "-p", "--no-color", "--find-renames", "-U" + strconv.Itoa(contextLines), from, to,
	}})
	if errors.Is(err, ErrTooLarge) {
		err = nil
	}
	return string(out.Stdout), err
}

// BinaryPatch returns a diff that git can apply, or ErrTooLarge past limit bytes.
func (r *Repo) BinaryPatch(ctx context.Context, from, to string, limit int) ([]byte, error) {
	out, err := r.Run(ctx, Call{Limit: limit, Args: []string{"diff-tree", "-r", "-p", "--binary", from, to}})
	return out.Stdout, err
}

// Merged is the result of a merge. Conflicting files hold conflict markers.
type Merged struct {
	Tree      string
	Conflicts []string
}

// Merge merges two commits without a checkout.
func (r *Repo) Merge(ctx context.Context, ours, theirs string) (Merged, error) {
	out, err := r.git(ctx, "merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", ours, theirs)
	fields := slices.DeleteFunc(out.Fields(), func(s string) bool { return s == "" })
	if err != nil && !exited(err, 1) || len(fields) == 0 {
		return Merged{}, fmt.Errorf("merging %s into %s: %w", theirs, ours, err)
	}
	return Merged{Tree: fields[0], Conflicts: slices.Compact(fields[1:])}, nil
}

// IsAncestor reports whether descendant is ancestor or comes after it.
func (r *Repo) IsAncestor(ctx context.Context, ancestor, descendant string) (bool, error) {
	_, err := r.git(ctx, "merge-base", "--is-ancestor", ancestor, descendant)
	if exited(err, 1) {
		return false, nil
	}
	return err == nil, err
}

// MergeBase returns the newest commit that a and b share, or "".
func (r *Repo) MergeBase(ctx context.Context, a, b string) (string, error) {
	out, err := r.git(ctx, "merge-base", a, b)
	if exited(err, 1) {
		return "", nil
	}
	return out.Line(), err
}

// Grep reports whether a file that matches the pathspec has a line that matches the expression.
func (r *Repo) Grep(ctx context.Context, commit, expression, pathspec string) (bool, error) {
	_, err := r.git(ctx, "grep", "-q", "-E", "-e", expression, commit, "--", pathspec)
	if exited(err, 1) {
		return false, nil
	}
	return err == nil, err
}

// MergeByUnion makes merges keep both sides' lines in files of that name, in any directory.
func (r *Repo) MergeByUnion(file string) error {
	info := filepath.Join(r.dir, "info")
	if err := os.MkdirAll(info, 0o755); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(info, "attributes"), []byte(quotePath(filepath.Base(file))+" merge=union\n"), 0o644)
}

// quotePath writes a path as a C string, which is how git reads one with odd bytes.
func quotePath(path string) string {
	var quoted strings.Builder
	quoted.WriteByte('"')
	for _, b := range []byte(path) {
		if b < ' ' || b > '~' || b == '"' || b == '\\' {
			fmt.Fprintf(&quoted, "\\%03o", b)
		} else {
			quoted.WriteByte(b)
		}
	}
	quoted.WriteByte('"')
	return quoted.String()
}
