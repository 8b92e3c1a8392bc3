package checkout

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"ralph/internal/git"
	"ralph/internal/proc"
	"ralph/internal/proc/sandbox"
	"ralph/internal/test/testenv"
)

// cacheFactory opens checkouts of an empty commit, for a repository with a base cache.
type cacheFactory struct {
	Factory
	t      testing.TB
	commit string
}

// newCacheFactory returns a factory whose caches are overlays if it is confined, and copies otherwise.
func newCacheFactory(t testing.TB, confined bool) cacheFactory {
	t.Helper()
	if err := sandbox.Available(); confined && err != nil {
		testenv.Skip(t, err.Error())
	}
	dir := t.TempDir()
	repo, err := git.Init(t.Context(), filepath.Join(dir, "git"), git.Isolated())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(repo.Close)
	f := cacheFactory{t: t, Factory: Factory{
		Source: Source{Repo: repo, Objects: filepath.Join(repo.Dir(), "objects")}, Dir: filepath.Join(dir, "checkouts"), Cache: filepath.Join(dir, "cache"), Branch: "work",
		Site: func(l sandbox.Layout) (proc.Site, error) {
			policy, env, err := sandbox.Profile{Enabled: confined, Environ: testenv.Clean(t)}.Prepare(l)
			return proc.Site{Dir: l.Checkout, Temp: l.Temp, Env: env, Sandbox: policy}, err
		},
	}}
	tree, err := repo.Edit("", []git.Edit{{Path: "file"}})
	if err == nil {
		f.commit, err = repo.Commit(t.Context(), git.Commit{Tree: tree, Author: git.Identity{Name: "test"}})
	}
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func (f cacheFactory) open() *Checkout {
	f.t.Helper()
	c, err := f.Open(f.t.Context(), f.commit)
	if err != nil {
		f.t.Fatal(err)
	}
	f.t.Cleanup(c.Close)
	if c.Site.Sandbox != nil && !c.Site.PrivateTmp() {
		testenv.Skip(f.t, "this machine refuses mount namespaces")
	}
	return c
}

// sh runs a script in one of a checkout's caches, and returns its output.
func (f cacheFactory) sh(c *Checkout, script string) string {
	f.t.Helper()
	out := proc.NewCapture(4<<10, 0)
	script = `set -e; mkdir -p "$XDG_CACHE_HOME"; cd "$XDG_CACHE_HOME"; ` + script
	if result, err := c.Site.Run(f.t.Context(), proc.Command{Argv: proc.Shell(script), Stdout: out, Stderr: out}); err != nil || result.ExitCode != 0 {
		f.t.Errorf("%s: exit %d, %v: %s", script, result.ExitCode, err, out)
	}
	return strings.TrimSpace(out.String())
}

// save runs a script in a new checkout, and saves that checkout's caches.
func (f cacheFactory) save(script string) {
	f.t.Helper()
	c := f.open()
	defer c.Close()
	f.sh(c, script)
	if err := c.SaveCache(f.t.Context()); err != nil {
		f.t.Error(err)
	}
}

func (f cacheFactory) wantVersions(want int) {
	f.t.Helper()
	if found, _ := filepath.Glob(filepath.Join(f.Cache, "version-*")); len(found) != want {
		f.t.Errorf("the base cache has the versions %q, want %d", found, want)
	}
}

var cacheKinds = map[string]bool{"overlay": true, "copy": false}

func withEachCacheKind(t *testing.T, test func(t *testing.T, f cacheFactory)) {
	t.Helper()
	t.Parallel()
	for kind, confined := range cacheKinds {
		t.Run(kind, func(t *testing.T) { test(t, newCacheFactory(t, confined)) })
	}
}

const listCache = `for name in $(find . ! -type d | sort); do echo "$name=$(readlink $name || cat $name)"; done | xargs`

func TestOnlySaveCacheChangesTheBase(t *testing.T) {
	withEachCacheKind(t, func(t *testing.T, f cacheFactory) {
		f.save(`mkdir -p kept/deep replaced gone; for name in kept/deep/a replaced/a gone/a edited removed becomes-dir; do echo 1 >$name; done
			ln -s /etc link; mkfifo pipe; cp /bin/true ../program; chmod 555 kept/deep`)
		const first = "./becomes-dir=1 ./edited=1 ./gone/a=1 ./kept/deep/a=1 ./link=/etc ./removed=1 ./replaced/a=1"
		const change = `echo 2 >edited; rm -r removed replaced gone becomes-dir; mkdir replaced becomes-dir
			echo 2 >replaced/b; echo 2 >becomes-dir/b; echo 2 >kept/new; ../program`
		const second = "./becomes-dir/b=2 ./edited=2 ./kept/deep/a=1 ./kept/new=2 ./link=/etc ./replaced/b=2"

		story := f.open()
		f.sh(story, change+"; echo 3 >kept/deep/a")
		early := f.open()
		if early.Site.SeesBaseCache() != early.Site.PrivateTmp() {
			t.Error("a checkout with a namespace has a copy, not an overlay")
		}
		f.save(change)
		if got := f.sh(early, listCache); got != first {
			t.Errorf("a checkout that was opened before the save has %s, want %s", got, first)
		}
		if got := f.sh(f.open(), "../program; "+listCache); got != second {
			t.Errorf("a checkout that was opened after the save has %s, want %s", got, second)
		}
		f.wantVersions(2)
		story.Close()
		early.Close()
		f.wantVersions(1)
	})
}

func TestSimultaneousSavesLeaveOneWholeCache(t *testing.T) {
	withEachCacheKind(t, func(t *testing.T, f cacheFactory) {
		const whole = `test "$(cat * | wc -l) $(cat * | sort -u | wc -l)" = "50 1"`
		write := func(n int) string { return fmt.Sprintf("for i in $(seq 50); do echo %0*d >$i; done", n+1, n) }
		f.save(write(0))
		var savers sync.WaitGroup
		for n := range 6 {
			savers.Go(func() { f.save(whole + "; " + write(n+1)) })
		}
		savers.Wait()
		f.sh(f.open(), whole)
		f.wantVersions(1)
	})
}

func TestTheBasesResultsAreNotReused(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "go")
	f := newCacheFactory(t, false)
	f.save(`mkdir -p "$GOCACHE" "$GOLANGCI_LINT_CACHE"; touch "$GOLANGCI_LINT_CACHE/findings"`)
	f.sh(f.open(), `test ! -e "$GOLANGCI_LINT_CACHE/findings"`)
	got := f.sh(f.open(), `cat "$GOCACHE/testexpire.txt"; go clean -testcache; cat "$GOCACHE/testexpire.txt"`)
	if times := strings.Fields(got); len(times) != 2 || len(times[0]) != len(times[1]) || times[0] >= times[1] {
		t.Errorf("the saved cache and then Go gave the expiry times %q, want two in order", times)
	}
}

func TestEveryCheckoutSeesItsCachesAtOnePath(t *testing.T) {
	t.Parallel()
	f := newCacheFactory(t, true)
	mount := filepath.Join(f.Cache, mountPoint)
	want := fmt.Sprintf("%[1]s/go-mod %[1]s/pnpm -Dmaven.repo.local=%[1]s/maven/repository", mount)
	for range 2 {
		if got := f.sh(f.open(), `echo $GOMODCACHE $pnpm_config_store_dir $MAVEN_OPTS`); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAPersonsOwnCachesAreNotSaved(t *testing.T) {
	t.Parallel()
	f := newCacheFactory(t, false)
	f.Site = func(l sandbox.Layout) (proc.Site, error) { return proc.Site{Dir: l.Checkout}, nil }
	if err := f.open().SaveCache(t.Context()); err != nil {
		t.Error(err)
	}
	if _, err := os.Stat(f.Cache); err == nil {
		t.Error("a base cache was made")
	}
}

// BenchmarkLargeCache uses a base cache of 100,000 files and 1 GB.
func BenchmarkLargeCache(b *testing.B) {
	for kind, confined := range cacheKinds {
		b.Run(kind, func(b *testing.B) {
			f := newCacheFactory(b, confined)
			f.save(`for dir in $(seq 1000); do mkdir $dir; head -c 1000000 /dev/urandom | split -b 10000 - $dir/; done`)
			b.Run("open and close", func(b *testing.B) {
				for b.Loop() {
					f.open().Close()
				}
			})
			b.Run("open, save and close", func(b *testing.B) {
				for b.Loop() {
					f.save("date >new")
				}
			})
		})
	}
}
