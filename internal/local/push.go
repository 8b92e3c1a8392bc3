package local

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"ralph/internal/git"
)

const credentialTimeout = 15 * time.Second

// Origin is the repository that the remote `origin` names.
type Origin struct {
	Host, Owner, Name string
	// web is the server's address, when git reaches it over HTTP.
	web string
}

var scpLike = regexp.MustCompile(`^([^/]+@)?([^/:]+):([^/].*)$`)

// Origin reads the remote `origin`.
func (r *Repo) Origin(ctx context.Context) (Origin, error) {
	out, err := r.git(ctx, "config", "remote.origin.url")
	if err != nil {
		return Origin{}, errors.New("the repository has no remote `origin`; add one with `git remote add origin URL`")
	}
	u, err := url.Parse(scpLike.ReplaceAllString(out.Line(), "ssh://$2/$3"))
	var steps []string
	if err == nil {
		steps = strings.Split(strings.TrimSuffix(strings.Trim(u.Path, "/"), ".git"), "/")
	}
	if len(steps) < 2 {
		// The address may hold a password, so it is not shown.
		return Origin{}, errors.New("the address of `origin` does not end in OWNER/NAME; correct it with `git remote set-url`")
	}
	origin := Origin{Host: u.Hostname(), Owner: steps[len(steps)-2], Name: steps[len(steps)-1]}
	if u.Scheme == "https" || u.Scheme == "http" {
		origin.web = u.Scheme + "://" + u.Host + "/"
	}
	return origin, nil
}

// originRemote talks to the remote `origin`.
type originRemote struct {
	Origin
	repo *Repo
}

// signedIn returns the environment in which git sends the token over HTTP, to origin's server only.
func (o *originRemote) signedIn(token string) []string {
	env := slices.Clone(o.repo.env)
	if o.web != "" {
		key := "http." + o.web + ".extraHeader"
		// The empty value drops any header that the user's configuration already sends.
		env = append(env, "GIT_CONFIG_COUNT=2", "GIT_CONFIG_KEY_0="+key, "GIT_CONFIG_VALUE_0=", "GIT_CONFIG_KEY_1="+key,
			"GIT_CONFIG_VALUE_1=Authorization: Basic "+base64.StdEncoding.EncodeToString([]byte("x-access-token:"+token)))
	}
	return env
}

// defaultBranch asks origin for its default branch. It is "" for an empty repository.
func (o *originRemote) defaultBranch(ctx context.Context, token string) (string, error) {
	out, err := git.Run(ctx, git.Call{Args: []string{"ls-remote", "--symref", "origin", "HEAD"}, Dir: o.repo.Root, Env: o.signedIn(token)})
	first, _, _ := strings.Cut(out.Line(), "\t")
	if branch, ok := strings.CutPrefix(first, "ref: refs/heads/"); ok {
		return branch, err
	}
	return "", err
}

// push pushes a branch to origin, never by force.
func (o *originRemote) push(ctx context.Context, branch, token string) error {
	env := o.signedIn(token)
	commands := [][]string{{"push", "-q", "--set-upstream", "origin", branchRef(branch) + ":" + branchRef(branch)}}
	// Hooks are off, and it is a hook that uploads large files.
	if large, _ := os.ReadDir(filepath.Join(o.repo.common, "lfs", "objects")); len(large) > 0 {
		commands = slices.Insert(commands, 0, []string{"lfs", "push", "origin", branch})
	}
	for _, args := range commands {
		if _, err := git.Run(ctx, git.Call{Args: args, Dir: o.repo.Root, Env: env}); err != nil {
			return fmt.Errorf("pushing %s: %w", branch, err)
		}
	}
	return nil
}

// OnOrigin reports whether origin had a branch when it was last fetched.
func (r *Repo) OnOrigin(branch string) bool {
	tip, err := r.user.Resolve("refs/remotes/origin/" + branch)
	return err == nil && tip != ""
}

// credential returns the token that the user's credential helper holds for origin's server, or "". It asks no one.
func (o *originRemote) credential(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, credentialTimeout)
	defer cancel()
	out, _ := git.Run(ctx, git.Call{ // it fails when there is none
		Args: []string{"credential", "fill"}, Dir: o.repo.Root, Env: append(slices.Clone(o.repo.env), "GIT_ASKPASS=", "GCM_INTERACTIVE=never"),
		Stdin: strings.NewReader("url=" + cmp.Or(o.web, "https://"+o.Host) + "\n\n"),
	})
	for line := range strings.Lines(string(out.Stdout)) {
		if token, ok := strings.CutPrefix(line, "password="); ok {
			return strings.TrimSpace(token)
		}
	}
	return ""
}
