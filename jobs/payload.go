package jobs

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"ralph/internal/trigger"
)

// payloadVersion rises when an older worker would misread a payload. Adding a key does not raise it.
const payloadVersion = 1

// newerDelay is how long work from a newer Ralph waits before another worker may try it.
const newerDelay = 5 * time.Second

var errMalformed = errors.New("the job's payload is malformed")

// envelope is how an event or a run's target is stored.
type envelope[T any] struct {
	Version int       `json:"version"`
	Queued  time.Time `json:"queued"`
	Job     T         `json:"job"`
	// Failures is how many Drives of a run have failed in a row. asynq counts an event's.
	Failures int `json:"failures,omitempty"`
}

type runJob = envelope[trigger.Target]

// encode sets the version and the time.
func (e envelope[T]) encode() ([]byte, error) {
	e.Version, e.Queued = payloadVersion, time.Now()
	return json.Marshal(e)
}

// decode fails with newerError or errMalformed.
func decode[T any](data []byte) (envelope[T], error) {
	var e envelope[T]
	// A newer job may not fit T, but Unmarshal still reads the version.
	err := json.Unmarshal(data, &e)
	if e.Version > payloadVersion {
		return envelope[T]{}, newerError{}
	}
	if err != nil || e.Version < 1 {
		return envelope[T]{}, fmt.Errorf("%w: %d bytes, version %d", errMalformed, len(data), e.Version)
	}
	return e, nil
}

// newerError keeps a job for an upgraded worker, during a rolling upgrade.
type newerError struct{}

func (newerError) Error() string {
	return "the job was queued by a newer Ralph: upgrade this worker"
}

func (newerError) RetryAt() time.Time { return time.Now().Add(newerDelay) }
