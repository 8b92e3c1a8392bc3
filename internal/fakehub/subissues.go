package fakehub

// AddSubIssue makes child the last sub-issue of parent.
func (r *Repo) AddSubIssue(parent, child int) {
	defer r.lock()()
	r.issues[parent-1].subIssues = append(r.issues[parent-1].subIssues, r.issues[child-1])
}

func listSubIssues(c *call, is *issue) (any, error) {
	type subIssueJSON struct {
		issueJSON
		RepositoryURL string `json:"repository_url"`
	}
	return page(c, is.subIssues, func(child *issue) subIssueJSON { return subIssueJSON{c.repo.issueJSON(child), c.repo.apiURL()} }), nil
}
