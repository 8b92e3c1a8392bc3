package doctor

import (
	"fmt"
	"slices"
	"strings"
)

// App is what GitHub says of the App.
type App struct {
	ID                                int64
	Slug, InstallURL                  string
	MissingPermissions, MissingEvents []string
}

// Installation is the App on one account.
type Installation struct {
	Account   string
	Suspended bool
	// Unapproved are the permissions that Ralph needs and the account has not granted.
	Unapproved []string
	// Repositories counts those that Ralph can reach, unless Err says why they could not be listed.
	Repositories int
	Err          error
}

// App reports on an App whose key GitHub has accepted.
func (r *Report) App(app App) {
	r.OK("App", fmt.Sprintf("%s (ID %d) accepts the key", app.Slug, app.ID))
	if len(app.MissingPermissions) > 0 {
		r.Fail("permissions", "the App lacks "+strings.Join(app.MissingPermissions, ", "),
			"add them under Permissions & events in the App's settings, then approve them on each installation")
	} else {
		r.OK("permissions", "the App has all that Ralph needs")
	}
	if len(app.MissingEvents) > 0 {
		r.Warn("events", "the App does not subscribe to "+strings.Join(app.MissingEvents, ", ")+", so only polling finds them",
			"tick them under Permissions & events in the App's settings")
	} else {
		r.OK("events", "the App subscribes to all that Ralph needs")
	}
}

// Installations reports on where the App is installed. One that is broken is a failure only if none works.
func (r *Report) Installations(app App, all []Installation, allowedOwners []string) {
	const subject = "installation"
	if len(all) == 0 {
		r.Fail(subject, "the App is not installed anywhere", "install it at "+app.InstallURL)
		return
	}
	complain := r.Fail
	if slices.ContainsFunc(all, func(in Installation) bool {
		problem, _ := in.judge(app, allowedOwners)
		return problem == ""
	}) {
		complain = r.Warn
	}
	for _, in := range all {
		switch problem, fix := in.judge(app, allowedOwners); {
		case problem != "":
			complain(subject, in.Account+" "+problem, fix)
		case in.Repositories == 1:
			r.OK(subject, in.Account+", 1 repository")
		default:
			r.OK(subject, fmt.Sprintf("%s, %d repositories", in.Account, in.Repositories))
		}
	}
}

func (in Installation) judge(app App, allowedOwners []string) (problem, fix string) {
	isAccount := func(owner string) bool { return strings.EqualFold(owner, in.Account) }
	switch {
	case len(allowedOwners) > 0 && !slices.ContainsFunc(allowedOwners, isAccount):
		return "is ignored", "add it to RALPH_ALLOWED_OWNERS, or uninstall the App there"
	case in.Suspended:
		return "has suspended the App", "unsuspend it at " + app.InstallURL
	case len(in.Unapproved) > 0:
		return "has not approved " + strings.Join(in.Unapproved, ", "), "have an owner review the request at " + app.InstallURL
	case in.Err != nil:
		return "could not be read: " + in.Err.Error(), "try again, and check the installation at " + app.InstallURL
	case in.Repositories == 0:
		return "gives the App no repository", "choose some at " + app.InstallURL
	}
	return "", ""
}
