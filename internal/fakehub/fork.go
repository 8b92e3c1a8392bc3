package fakehub

// PushToFork commits files on top of a pull request's head, in its author's fork, and returns the new head.
func (r *Repo) PushToFork(number int, files Files) (string, error) {
	return withGit(r, func() (string, error) {
		is := must(r.pull(number))
		before := is.pull.headSHA
		after, err := r.importCommit(is.pull.fork, before, "Update the fork", files)
		if err != nil {
			return "", err
		}
		if err := r.setPullRef(number, after); err != nil {
			return "", err
		}
		is.pull.headSHA, is.pull.trial, is.UpdatedAt = after, nil, r.hub.now()
		r.emitChange(is.pull.fork, is, payload{Action: "synchronize", Before: before, After: after})
		return after, nil
	})
}
