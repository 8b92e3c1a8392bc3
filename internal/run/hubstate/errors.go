package hubstate

import (
	"errors"

	"github.com/sirupsen/logrus"

	"ralph/app"
	"ralph/internal/trigger"
)

// Optional drops "not found" and "forbidden", for a request that the run can do without.
func Optional(err error) error {
	if errors.Is(err, app.ErrNotFound) || errors.Is(err, app.ErrForbidden) {
		return nil
	}
	return err
}

// UnlessGone drops the error of a repository that Ralph no longer serves: nothing can be done or said there.
func UnlessGone(log logrus.FieldLogger, repo trigger.Repo, err error) error {
	if errors.Is(err, app.ErrGone) {
		log.WithField("repository", repo.FullName()).WithError(err).Info("the repository is out of reach")
		return nil
	}
	return err
}
