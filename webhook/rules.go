package webhook

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"ralph/internal/trigger"
)

const (
	checkName       = "Ralph"
	verifyCheckName = "Ralph verify"
	retryButton     = "retry"
	command         = "/ralph"
	blockedLabel    = trigger.Label + ":blocked"
)

// rule says what one kind of delivery means for Ralph. It drops a delivery only for what the payload says,
// never for what it leaves out: the worker decides from GitHub's present state.
type rule func(*payload) []trigger.Event

var rules = map[string]rule{
	"issues":                      issueEvents,
	"issue_comment":               commentEvents,
	"pull_request":                pullEvents,
	"pull_request_review":         func(p *payload) []trigger.Event { return p.reviewed("submitted") },
	"pull_request_review_comment": func(p *payload) []trigger.Event { return p.reviewed("created") },
	"pull_request_review_thread":  func(p *payload) []trigger.Event { return p.reviewed("unresolved") },
	"check_run":                   checkRunEvents,
	"check_suite":                 func(p *payload) []trigger.Event { return p.completed(p.CheckSuite) },
	"workflow_run":                func(p *payload) []trigger.Event { return p.completed(p.WorkflowRun) },
	"installation":                installationEvents,
	"installation_repositories":   removalEvents,
}

func (p *payload) event(kind trigger.Kind, number int, pull bool) trigger.Event {
	return trigger.Event{Kind: kind, Repo: p.repo(), Number: number, Pull: pull, Sender: p.Sender.Login}
}

func only(e trigger.Event, wanted bool) []trigger.Event {
	if !wanted {
		return nil
	}
	return []trigger.Event{e}
}

func issueEvents(p *payload) []trigger.Event {
	changed := p.event(trigger.Changed, p.Issue.Number, false)
	labelled := changed
	labelled.Kind, labelled.At = trigger.Labelled, timestamp(p.Issue.UpdatedAt)
	labelled.Title, labelled.Body = p.Issue.Title, p.Issue.Body

	switch p.Action {
	case "opened":
		return only(labelled, p.Issue.labelled() && !p.Sender.bot())
	case "labeled":
		if p.Label.Name == "" {
			// The sender may have put on any label, so this cannot stand as their request.
			return only(changed, true)
		}
		return only(labelled, p.Label.ralph() && !p.Sender.bot())
	case "unlabeled":
		return only(changed, p.Label.Name == "" || p.Label.ralph())
	case "edited":
		return only(changed, p.Issue.labelled() && !p.Sender.bot())
	case "closed", "reopened", "deleted", "transferred":
		return only(changed, p.Issue.Labels == nil || p.Issue.labelled() || p.Issue.blocked())
	}
	return nil
}

func commentEvents(p *payload) []trigger.Event {
	c := p.Comment
	e := p.event(trigger.Changed, p.Issue.Number, p.Issue.Pull != nil)
	switch p.Action {
	case "created":
		// Plain words may answer a question of Ralph's, or come from a bot that the repository trusts.
		plain := only(e, e.Pull && p.Issue.User.bot() && !p.Sender.is(p.Issue.User) || p.Issue.blocked() && !p.Sender.bot())
		e.Kind, e.CommentID, e.At = trigger.Commented, c.ID, timestamp(c.CreatedAt)
		e.Sender = cmp.Or(c.User.Login, p.Sender.Login)
		if c.Body != nil {
			e.Body = *c.Body
		}
		human := !c.User.bot() && !p.Sender.bot()
		if human && (c.Body == nil || strings.HasPrefix(strings.ToLower(e.Body), command+" ")) {
			return only(e, true)
		}
		// Only the worker knows the App's name, and so whether a mention is of it.
		return append(only(e, human && (strings.Contains(strings.ToLower(e.Body), command) || strings.Contains(e.Body, "@"))), plain...)
	case "deleted":
		return only(e, !c.User.person())
	}
	return nil
}

func pullEvents(p *payload) []trigger.Event {
	// Bots merge pull requests too, so only their pushes, which include Ralph's own, are no change to a run.
	events := p.pullChanged(p.Action == "closed" || p.Action == "reopened" || (p.Action == "synchronize" && !p.Sender.bot()))
	pushed := p.event(trigger.Pushed, p.Pull.Number, true)
	fork := p.Pull.Head.Repo.ID != 0 && p.Pull.Head.Repo.ID != pushed.Repo.ID
	moved := slices.Contains([]string{"opened", "reopened", "synchronize"}, p.Action) || p.Action == "edited" && p.Changes.Base != nil
	return append(events, only(pushed, moved && !fork)...)
}

// reviewed leaves out what a pull request's own author does, which for Ralph is to reply.
func (p *payload) reviewed(action string) []trigger.Event {
	return p.pullChanged(p.Action == action && !p.Sender.is(p.Pull.User))
}

func (p *payload) pullChanged(wanted bool) []trigger.Event {
	return only(p.event(trigger.Changed, p.Pull.Number, true), wanted && !p.Pull.User.person())
}

func checkRunEvents(p *payload) []trigger.Event {
	run := p.CheckRun
	if len(run.Pulls) == 0 {
		run.Pulls = run.Suite.Pulls
	}
	button := cmp.Or(p.RequestedAction.Identifier, retryButton)
	if p.Action == "rerequested" || (p.Action == "requested_action" && button == retryButton) {
		if cmp.Or(run.Name, checkName) != checkName {
			return nil
		}
		return p.eachPull(trigger.RetryPressed, run.Pulls)
	}
	if run.Name == checkName || run.Name == verifyCheckName {
		return nil
	}
	return p.failed(run.check)
}

// runBranch matches what every branch of Ralph's has after its prefix: the issue's number and a dash.
var runBranch = regexp.MustCompile(`\d-`)

// completed also passes on a success that may be on one of Ralph's branches, since a run may wait for it.
func (p *payload) completed(c check) []trigger.Event {
	if p.Action != "completed" || c.Conclusion != "success" && c.Conclusion != "neutral" {
		return p.failed(c)
	}
	return p.eachPull(trigger.Checked, slices.DeleteFunc(c.Pulls, func(pull pull) bool { return !runBranch.MatchString(pull.Head.Ref) }))
}

func (p *payload) failed(c check) []trigger.Event {
	if p.Action != "completed" {
		return nil
	}
	switch c.Conclusion {
	case "failure", "timed_out", "startup_failure", "":
		return p.eachPull(trigger.Checked, c.Pulls)
	}
	return nil
}

// eachPull leaves out pull requests into other repositories, whose numbers mean something else here.
func (p *payload) eachPull(kind trigger.Kind, pulls []pull) []trigger.Event {
	var events []trigger.Event
	for _, pull := range pulls {
		e := p.event(kind, pull.Number, true)
		if base := pull.Base.Repo.ID; base == 0 || base == e.Repo.ID {
			events = append(events, e)
		}
	}
	return events
}

func installationEvents(p *payload) []trigger.Event {
	e := trigger.Event{Kind: trigger.Uninstalled, Repo: p.identify(repository{}), Sender: p.Sender.Login}
	return only(e, p.Action == "deleted" || p.Action == "suspend")
}

func removalEvents(p *payload) []trigger.Event {
	if p.Action != "removed" {
		return nil
	}
	var events []trigger.Event
	for _, r := range p.Removed {
		// Without an id the event would stand for the whole installation.
		if r.ID != 0 {
			events = append(events, trigger.Event{Kind: trigger.Uninstalled, Repo: p.identify(r), Sender: p.Sender.Login})
		}
	}
	return events
}
