package datadir

// SavedWork returns the directory for a run's uncommitted work that GitHub would not take. It may not exist yet.
func (d Dir) SavedWork(run string) string { return d.join("saved", run) }
