package run

import "ralph/internal/proc/mise"

// tools returns what gives the run's checkouts their tools. Call release when the run needs them no more.
func (d *drive) tools() (provider mise.Provider, release func(), err error) {
	if !d.InstallTools {
		return mise.OnPath{}, func() {}, nil
	}
	dir, release, err := d.Data.Tools(d.target.Repo.ID)
	return mise.Installer{Dir: dir, Site: d.site}, release, err
}
