package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"ralph/internal/git"
	"ralph/internal/git/checkout"
	"ralph/internal/proc/mise"
	"ralph/internal/record"
	"ralph/internal/record/event"
	"ralph/internal/text/redact"
	"ralph/internal/verify"
)

// VerifyOptions say what `ralph verify` compares HEAD with, and whether a model takes part.
type VerifyOptions struct {
	// Base is a revision; empty means the default branch.
	Base   string
	Review bool
	// Title and Description say what the change is for. Without a title, its commits' messages do.
	Title, Description string
	// ByOutsider keeps those from any prompt, so that there can be no review.
	ByOutsider bool
	Events     event.Sink
}

// defaultBranches are tried in order as the base.
var defaultBranches = []string{"origin/HEAD", "origin/main", "origin/master", "main", "master"}

// Verify returns the evidence for HEAD against its merge base with another branch. It changes none of the user's files.
func (r *Repo) Verify(ctx context.Context, opts VerifyOptions) (found *record.Verification, err error) {
	warn := func(text string) { opts.Events(event.Event{Kind: event.Warning, Text: text}) }
	v := verify.Options{Tools: mise.OnPath{}, Redactor: redact.New(secretValues()...), Events: opts.Events}
	tip, err := r.findBase(ctx, opts.Base, &v)
	if err != nil {
		return nil, err
	}
	var warnings []string
	if v.Config, warnings, err = loadConfig(r.user.Tree(tip), nil); err != nil {
		return nil, fmt.Errorf("the rules come from %s, where %w", v.BaseName, err)
	}
	if status, err := r.git(ctx, "--no-optional-locks", "status", "--porcelain", "--untracked-files=no"); err == nil && len(status.Stdout) > 0 {
		warnings = append(warnings, "only commits are verified, and the checkout has uncommitted changes")
	}
	for _, warning := range warnings {
		warn(warning)
	}
	if opts.Title == "" {
		if opts.Title, opts.Description, err = r.messages(ctx, v.Base, v.Head); err != nil {
			return nil, err
		}
	}
	if v.Title = opts.Title; opts.Review && opts.ByOutsider {
		v.NoReview = "Its author is no collaborator, so its description is not given to a model."
	} else if opts.Review {
		v.Review = &verify.Review{Story: verify.StoryFrom("HEAD", opts.Title, opts.Description)}
		if v.Review.Agents, err = AgentHost(); err != nil {
			return nil, err
		}
	}
	err = r.withCleanCheckouts(ctx, Sites{Env: CommandEnviron(), Redactor: v.Redactor}, func(clean checkout.Factory, repo *git.Repo, _ string) (err error) {
		v.Repo, v.Open = repo, clean.OpenClean
		found, err = verify.Run(ctx, v)
		return err
	})
	return found, err
}

// findBase sets the commits to compare, and returns the tip of the base. On the default branch itself, the change is the last commit.
func (r *Repo) findBase(ctx context.Context, named string, v *verify.Options) (tip string, err error) {
	commit := func(revision string) string {
		out, _ := r.git(ctx, "rev-parse", "--quiet", "--verify", "--end-of-options", revision+"^{commit}") // fails when there is none
		return out.Line()
	}
	if v.Head = commit("HEAD"); v.Head == "" {
		return "", errNoCommit
	}
	candidates := defaultBranches
	if named != "" {
		candidates = []string{named, "origin/" + named}
	}
	for _, v.BaseName = range candidates {
		if tip = commit(v.BaseName); tip != "" {
			break
		}
	}
	if tip == "" {
		return "", fmt.Errorf("there is no branch %s to compare with; fetch it, or name another with --base", cmp.Or(named, "main or master"))
	}
	if v.Base, err = r.user.MergeBase(ctx, tip, v.Head); err != nil || v.Base == "" {
		return "", errors.Join(err, fmt.Errorf("HEAD shares no commit with %s; in a shallow clone, run `git fetch --unshallow`, or give actions/checkout `fetch-depth: 0`", v.BaseName))
	}
	if parent := commit("HEAD^"); v.Base == v.Head && named == "" && parent != "" {
		v.BaseName, v.Base, tip = "HEAD^", parent, parent
	}
	if name, err := r.git(ctx, "symbolic-ref", "--short", "-q", "refs/remotes/"+v.BaseName); err == nil {
		v.BaseName = name.Line()
	}
	return tip, nil
}

// messages returns the subject of the first commit after base, and the rest of all their messages.
func (r *Repo) messages(ctx context.Context, base, head string) (title, body string, err error) {
	out, err := r.git(ctx, "log", "--reverse", "--no-merges", "--no-show-signature", "--max-count=100", "--format=%B", base+".."+head)
	title, body, _ = strings.Cut(out.Line(), "\n")
	return title, body, err
}
