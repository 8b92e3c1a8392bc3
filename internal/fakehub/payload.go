package fakehub

// payload is the body of any webhook; each event fills in its own fields.
type payload struct {
	Action            string            `json:"action"`
	Number            int               `json:"number,omitempty"`
	Before            string            `json:"before,omitempty"`
	After             string            `json:"after,omitempty"`
	Changes           *changesJSON      `json:"changes,omitempty"`
	Issue             *issueJSON        `json:"issue,omitempty"`
	Pull              any               `json:"pull_request,omitempty"` // fullPullJSON, or pullJSON beside a review
	Label             *labelJSON        `json:"label,omitempty"`
	Comment           any               `json:"comment,omitempty"` // commentJSON or reviewCommentJSON
	Review            *reviewJSON       `json:"review,omitempty"`
	Thread            *threadJSON       `json:"thread,omitempty"`
	RequestedReviewer *userJSON         `json:"requested_reviewer,omitempty"`
	CheckRun          *hookCheckRunJSON `json:"check_run,omitempty"`
	CheckSuite        *checkSuiteJSON   `json:"check_suite,omitempty"`
	RequestedAction   *identifierJSON   `json:"requested_action,omitempty"`
	WorkflowRun       *workflowRunJSON  `json:"workflow_run,omitempty"`
	Selection         string            `json:"repository_selection,omitempty"`
	Repositories      []repoNameJSON    `json:"repositories,omitempty"`
	Added             []repoNameJSON    `json:"repositories_added,omitzero"`
	Removed           []repoNameJSON    `json:"repositories_removed,omitzero"`
	Repository        *repoJSON         `json:"repository,omitempty"`
	Installation      any               `json:"installation"` // in full only in events about the installation
	Sender            userJSON          `json:"sender"`
}

type changesJSON struct {
	Title      *fromJSON `json:"title,omitempty"`
	Body       *fromJSON `json:"body,omitempty"`
	Repository struct {
		Name *fromJSON `json:"name"`
	} `json:"repository,omitzero"`
}

type fromJSON struct {
	From string `json:"from"`
}

type identifierJSON struct {
	Identifier string `json:"identifier"`
}

// emit sends an event about the repository, if the App can see it.
func (r *Repo) emit(actor, event string, p payload) {
	r.hub.mu.Lock()
	in := *r.installation
	r.hub.mu.Unlock()
	if in.removed || !in.suspendedAt.IsZero() {
		return
	}
	p.Repository, p.Sender = new(r.json()), r.hub.userJSON(actor)
	p.Installation = struct {
		ID     int64  `json:"id"`
		NodeID string `json:"node_id"`
	}{in.id, nodeID("II", in.id)}
	r.hub.send(event, p)
}

// emitChange sends an issues event, or a pull_request event if the issue is one.
func (r *Repo) emitChange(actor string, is *issue, p payload) {
	if is.pull == nil {
		p.Issue = new(r.issueJSON(is))
		r.emit(actor, "issues", p)
		return
	}
	p.Number, p.Pull = is.Number, r.fullPullJSON(is)
	r.emit(actor, "pull_request", p)
}
