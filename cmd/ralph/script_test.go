package main

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"ralph/internal/fakehub"
	"ralph/internal/proc/sandbox"
	"ralph/internal/test/testenv"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"ralph": main})
}

// Each script starts in $WORK/repo, with whichever files of testdata/fixture it does not bring itself.
func TestScripts(t *testing.T) { testscript.Run(t, scriptParams("testdata/script")) }

func TestScriptsThatNeedMore(t *testing.T) {
	for dir, program := range map[string]string{"lfs": "git-lfs", "signing": "ssh-keygen", "terminal": "tmux", "sandbox": "sh"} {
		t.Run(dir, func(t *testing.T) {
			t.Parallel()
			programs := filepath.Dir(testenv.Program(t, program))
			if err := sandbox.Available(); err != nil && dir == "sandbox" {
				testenv.Skip(t, err.Error())
			}
			testscript.Run(t, scriptParams(filepath.Join("testdata/script", dir), programs))
		})
	}
}

func scriptParams(dir string, programDirs ...string) testscript.Params {
	return testscript.Params{
		Dir: dir, RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error { return setUpScript(env, programDirs) },
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": scriptExits, "await": scriptAwait, "commit": scriptCommit, "clean": scriptClean, "lines": scriptLines,
		},
	}
}

func setUpScript(env *testscript.Env, programDirs []string) error {
	gitProgram, err := exec.LookPath("git")
	if err != nil {
		return err
	}
	ralphDir, _, _ := strings.Cut(env.Getenv("PATH"), ":")
	env.Setenv("PATH", strings.Join(append([]string{ralphDir, filepath.Dir(gitProgram), "/usr/bin", "/bin"}, programDirs...), ":"))
	env.Setenv("HOME", filepath.Join(env.WorkDir, "home"))
	env.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	env.Setenv("GIT_CEILING_DIRECTORIES", env.WorkDir)
	// A binary built with -race otherwise sleeps for a second as it exits.
	env.Setenv("GORACE", "atexit_sleep_ms=0")
	env.Cd = filepath.Join(env.WorkDir, "repo")
	fixture := os.DirFS("testdata/fixture")
	return fs.WalkDir(fixture, ".", func(name string, d fs.DirEntry, err error) error {
		file := filepath.Join(env.WorkDir, name)
		if err != nil || exists(file) {
			return err
		}
		if d.IsDir() {
			return os.Mkdir(file, 0o755)
		}
		data, err := fs.ReadFile(fixture, name)
		return errors.Join(err, os.WriteFile(file, data, 0o644))
	})
}

// exits CODE ARGS runs ralph, and checks its exit code.
func scriptExits(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	var exit *exec.ExitError
	if err := ts.Exec("ralph", args[1:]...); errors.As(err, &exit) {
		code = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("ralph exited with %d, want %s", code, args[0])
	}
}

// await FILE [PATTERN] waits until a file exists and matches.
func scriptAwait(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile("(?m)" + strings.Join(args[1:], ""))
	var data []byte
	var err error
	for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if data, err = os.ReadFile(ts.MkAbs(args[0])); err == nil && pattern.Match(data) {
			return
		}
	}
	ts.Fatalf("gave up waiting (%v); it holds:\n%s", err, data)
}

// commit [PATHS] commits those paths, or all, in a repository that it creates if need be.
func scriptCommit(ts *testscript.TestScript, _ bool, paths []string) {
	if !exists(ts.MkAbs(".git")) {
		ts.Check(ts.Exec("git", "init", "-q", "-b", "main"))
	}
	ts.Check(ts.Exec("git", append([]string{"add", "-A", "--"}, paths...)...))
	ts.Check(ts.Exec("git", "commit", "-q", "-m", "By the user"))
}

// clean BRANCH checks that the work tree is on that branch, with nothing to commit.
func scriptClean(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(ts.Exec("git", "status", "--porcelain", "--branch"))
	if status, _, _ := strings.Cut(ts.ReadFile("stdout"), "..."); strings.TrimSpace(status) != "## "+args[0] || strings.Count(ts.ReadFile("stdout"), "\n") > 1 {
		ts.Fatalf("the work tree is not a clean checkout of %s", args[0])
	}
}

// lines FILE LINES checks that a file, or stdout, is exactly those lines.
func scriptLines(ts *testscript.TestScript, _ bool, args []string) {
	if got, want := ts.ReadFile(args[0]), strings.Join(args[1:], "\n")+"\n"; got != want {
		ts.Fatalf("got:\n%swant:\n%s", got, want)
	}
}

func TestRunOpensAPullRequest(t *testing.T) {
	hub, err := fakehub.Start(fakehub.Options{Dir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = hub.Close() })
	remote := hub.CreateRepo("acme/pantry", fakehub.Files{"README": "A pantry.\n"})
	params := scriptParams("testdata/script/github")
	params.Setup = func(env *testscript.Env) error {
		token := hub.UserToken("writer")
		env.Vars = append(env.Vars, "API="+hub.APIURL(), "TOKEN="+token, "URL="+remote.CloneURL(),
			"SIGNED_URL="+strings.Replace(remote.CloneURL(), "://", "://writer:"+token+"@", 1))
		return setUpScript(env, nil)
	}
	params.Cmds["pulls"] = func(ts *testscript.TestScript, _ bool, _ []string) {
		for _, p := range remote.Pulls() {
			files, err := remote.Files(p.Head)
			ts.Check(err)
			fmt.Fprintf(ts.Stdout(), "%s: %s into %s, draft %v, files %v\n%s\n", p.Title, p.Head, p.Base, p.Draft, slices.Sorted(maps.Keys(files)), p.Body)
		}
	}
	testscript.Run(t, params)
}
