package local

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"ralph/internal/git"
	"ralph/internal/git/checkout"
	"ralph/internal/proc/environ"
)

// inherited are the settings that decide how files become objects, and how commits are signed.
var inherited = regexp.MustCompile(`^(core\.(autocrlf|eol|filemode|symlinks|ignorecase|precomposeunicode|attributesfile|` +
	`sharedrepository|trustctime|checkstat)|user\.|gpg\.|filter\.|lfs\.|i18n\.commitencoding|remote\..*\.url)`)

// openPrivate returns Ralph's own repository, with the settings that copySettings last gave it.
func (r *Repo) openPrivate(ctx context.Context) (*git.Repo, error) {
	env := environ.WithoutFunc(r.env, func(name string) bool { return strings.HasPrefix(name, "GIT_") && name != "GIT_EXEC_PATH" })
	return git.Init(ctx, r.State("git"), append(env,
		"GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_OBJECT_DIRECTORY="+r.objects, "GIT_DEFAULT_HASH="+r.hash))
}

// copySettings gives the private repository the user's settings and index as they are now.
func (w *workTree) copySettings(ctx context.Context, patternsFile string) error {
	listed, err := w.repo.git(ctx, "config", "-z", "--list")
	if err != nil {
		return err
	}
	config := "[core]\nrepositoryformatversion = 1\nbare = true\nsplitIndex = false\n[extensions]\nobjectformat = " + w.repo.hash + "\n" +
		setting("lfs.storage\n"+filepath.Join(w.repo.common, "lfs"))
	for _, entry := range listed.Fields() {
		if key, _, _ := strings.Cut(entry, "\n"); inherited.MatchString(key) {
			config += setting(entry)
		}
	}
	if err := w.git.MergeByUnion(patternsFile); err != nil {
		return err
	}
	attributes := filepath.Join(w.git.Dir(), "info", "attributes")
	files := map[string][]byte{
		"config":          []byte(config),
		"info/attributes": slices.Concat(contents(attributes), contents(filepath.Join(w.repo.common, "info", "attributes"))),
		"info/exclude":    slices.Concat(contents(w.excludesFile(ctx)), []byte("\n"), contents(filepath.Join(w.repo.common, "info", "exclude"))),
	}
	// A split index is read together with these.
	entries, _ := os.ReadDir(w.repo.gitDir)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), "sharedindex.") {
			files[entry.Name()] = contents(filepath.Join(w.repo.gitDir, entry.Name()))
		}
	}
	if shallow := contents(filepath.Join(w.repo.common, "shallow")); len(shallow) > 0 {
		files["shallow"] = shallow
	} else if err := os.RemoveAll(filepath.Join(w.git.Dir(), "shallow")); err != nil {
		return err
	}
	for name, data := range files {
		if err := replaceFile(filepath.Join(w.git.Dir(), name), data); err != nil {
			return err
		}
	}
	return w.repo.copyIndex()
}

func (r *Repo) copyIndex() error {
	err := checkout.CopyIndex(filepath.Join(r.gitDir, "index"), r.State("index"))
	if errors.Is(err, os.ErrNotExist) {
		return os.RemoveAll(r.State("index"))
	}
	return err
}

// setting turns an entry of `git config -z --list` into lines of a configuration file.
func setting(entry string) string {
	key, value, hasValue := strings.Cut(entry, "\n")
	if !hasValue {
		value = "true"
	}
	return git.Config{{key, value}}.File()
}

func (w *workTree) excludesFile(ctx context.Context) string {
	out, _ := w.repo.git(ctx, "config", "--type=path", "core.excludesFile") // fails when it is not set
	return cmp.Or(out.Line(), filepath.Join(cmp.Or(environ.Get(w.repo.env, "XDG_CONFIG_HOME"), filepath.Join(environ.Get(w.repo.env, "HOME"), ".config")), "git", "ignore"))
}

var identity = regexp.MustCompile(`^(.+) <(.*)> \d+`)

// ralph makes the commits of a user whom git does not know, and those that only hold what was set aside.
var ralph = git.Identity{Name: "Ralph", Email: "ralph@localhost"}

// author returns who makes commits, and whether they sign them.
func (r *Repo) author(ctx context.Context) (who git.Identity, sign bool) {
	signs, _ := r.git(ctx, "config", "--type=bool", "commit.gpgSign") // fails when it is not set
	out, _ := r.git(ctx, "var", "GIT_AUTHOR_IDENT")                   // fails when git knows no one
	who = ralph
	if m := identity.FindStringSubmatch(out.Line()); m != nil {
		who = git.Identity{Name: m[1], Email: m[2]}
	}
	return who, signs.Line() == "true"
}
