package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"ralph/internal/fakehub"
	"ralph/internal/record"
	"ralph/internal/ui/report"
)

// createRepo creates the sample project: shell functions in src, their tests in tests, and one gate that runs them.
// Settings are more members of ralph.json, and replace the usual ones; files add to or replace the project's.
func (w *world) createRepo(name, settings string, files fakehub.Files) *fakehub.Repo {
	w.t.Helper()
	var config map[string]json.RawMessage
	usual := fmt.Sprintf(`{"agent_command": "puppet %s", "quality_gates": {"test": {"cmd": "sh test.sh"}}, "probe_timeout": 0}`, w.url)
	for _, text := range []string{usual, "{" + settings + "}"} {
		if err := json.Unmarshal([]byte(text), &config); err != nil {
			w.t.Fatal(err)
		}
	}
	encoded, err := json.MarshalIndent(config, "", "  ")
	if err != nil {
		w.t.Fatal(err)
	}
	project := fakehub.Files{
		"ralph.json":          string(encoded),
		"test.sh":             "for t in tests/*_test.sh; do sh -e \"$t\" || { echo \"FAIL $t\"; exit 1; }; done\n",
		"src/greet.sh":        "echo hello\n",
		"tests/greet_test.sh": "[ \"$(sh src/greet.sh)\" = hello ]\n",
	}
	maps.Copy(project, files)
	maps.DeleteFunc(project, func(_, content string) bool { return content == fakehub.Deleted })
	return w.hub.CreateRepo(name, project)
}

// stories returns a PRD with the stories US-001 to US-00n. The i-th extra holds more members of the i-th story.
func stories(n int, extras ...string) string {
	list := make([]string, n)
	for i := range list {
		list[i] = fmt.Sprintf(`{"id": "US-%03[1]d", "title": "Story %[1]d", "acceptanceCriteria": ["It prints its id"]`, i+1)
		if i < len(extras) && extras[i] != "" {
			list[i] += ", " + extras[i]
		}
	}
	return `{"branchName": "ralph/shop", "userStories": [` + "\n" + strings.Join(list, "},\n") + "}\n]}"
}

// run is an issue, and what Ralph has made of it.
type run struct {
	*world
	// repo may differ from the world's.
	repo   *fakehub.Repo
	number int
}

// label has a writer open a labelled issue.
func (w *world) label(body string) run {
	return w.issue(w.repo.OpenIssue("writer", "Build the shop", body, "ralph"))
}

func (w *world) issue(number int) run { return run{w, w.repo, number} }

// done waits until the run has finished, and fails at once if it ends as blocked.
func (r run) done() run {
	r.t.Helper()
	return r.ends("ralph:done")
}

// blocked waits until the run needs a person, and fails at once if it finishes.
func (r run) blocked() run {
	r.t.Helper()
	return r.ends("ralph:blocked")
}

func (r run) ends(want string) run {
	r.t.Helper()
	await(r.t, "the run to end as "+want, func() bool { return r.state() == "ralph:done" || r.state() == "ralph:blocked" })
	if got := r.state(); got != want {
		r.t.Fatalf("the run ended as %s, want %s:\n%s", got, want, r.status())
	}
	return r
}

// state returns the issue's state labels, joined.
func (r run) state() string {
	labels := slices.DeleteFunc(r.repo.Issue(r.number).Labels, func(l string) bool { return !strings.HasPrefix(l, "ralph:") })
	return strings.Join(labels, " ")
}

// resume does something that makes an ended run go on, and waits until it does.
func (r run) resume(act func()) run {
	r.t.Helper()
	seen := len(r.repo.Issue(r.number).Events)
	act()
	await(r.t, "the run to go on", func() bool {
		return slices.ContainsFunc(r.repo.Issue(r.number).Events[seen:], func(e fakehub.IssueEvent) bool {
			return e.Event == "unlabeled" && strings.HasPrefix(e.Label, "ralph:")
		})
	})
	return r
}

// command has a writer give a command that makes an ended run go on.
func (r run) command(text string) run {
	r.t.Helper()
	return r.resume(func() { r.repo.Comment("writer", r.number, text) })
}

// ask has a writer comment on an issue or pull request, and returns Ralph's answer.
func (w *world) ask(number int, text string) (answer string) {
	w.t.Helper()
	id := w.repo.Comment("writer", number, text)
	await(w.t, "an answer to "+text, func() bool {
		for _, c := range w.repo.Comments(number) {
			if to, ok := report.RepliesTo(c.Body); ok && to == id {
				answer = c.Body
			}
		}
		return answer != ""
	})
	return answer
}

// status returns the status comment, or "". There is never more than one.
func (r run) status() (body string) {
	r.t.Helper()
	for _, c := range r.repo.Comments(r.number) {
		if c.Author == r.hub.App().Login && strings.Contains(c.Body, report.StatusMarker) {
			if body != "" {
				r.t.Fatalf("the issue has two status comments:\n%s\n\n%s", body, c.Body)
			}
			body = c.Body
		}
	}
	return body
}

// pull returns the run's one pull request.
func (r run) pull() fakehub.Pull {
	r.t.Helper()
	pulls := slices.DeleteFunc(r.repo.Pulls(), func(p fakehub.Pull) bool {
		return p.Author != r.hub.App().Login || !strings.Contains(p.Head, fmt.Sprintf("/%d-", r.number))
	})
	if len(pulls) != 1 {
		r.t.Fatalf("the run has %d pull requests, want 1:\n%s", len(pulls), r.status())
	}
	return pulls[0]
}

// commits returns the branch's own commits, oldest first, less the empty one that starts it.
func (r run) commits() []fakehub.Commit {
	r.t.Helper()
	log, err := r.repo.Log(r.pull().Head, "main")
	if err != nil {
		r.t.Fatal(err)
	}
	slices.Reverse(log)
	return slices.DeleteFunc(log, func(c fakehub.Commit) bool { return strings.Contains(c.Subject, "start work on") })
}

func (r run) wantCommits(want ...string) {
	r.t.Helper()
	var subjects []string
	for _, c := range r.commits() {
		subjects = append(subjects, c.Subject)
	}
	if !slices.Equal(subjects, want) {
		r.t.Errorf("the branch has the commits %q, want %q", subjects, want)
	}
}

// file returns a file of the branch, or "" if it has none.
func (r run) file(path string) string {
	r.t.Helper()
	content, _ := r.repo.File(r.pull().Head, path)
	return content
}

// recorded returns a file of the record, or "" if it has none.
func (r run) recorded(path string) string {
	content, _ := r.repo.File(fmt.Sprintf("refs/ralph/%d", r.number), path)
	return content
}

func (r run) record() record.State {
	r.t.Helper()
	state, err := record.UnmarshalState([]byte(r.recorded(record.StateFile)))
	if err != nil {
		r.t.Fatal(err)
	}
	return state
}

// wantText checks that text holds each of the parts.
func (w *world) wantText(what, text string, parts ...string) {
	w.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			w.t.Errorf("%s lacks %q:\n%s", what, part, text)
		}
	}
}

// wantNoText checks that text holds none of the parts.
func (w *world) wantNoText(what, text string, parts ...string) {
	w.t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			w.t.Errorf("%s holds %q:\n%s", what, part, text)
		}
	}
}

func (w *world) wantSessions(role, story string, want int) []session {
	w.t.Helper()
	got := w.sessions(role, story)
	if len(got) != want {
		w.t.Fatalf("there were %d sessions of role %q for story %q, want %d", len(got), role, story, want)
	}
	return got
}
