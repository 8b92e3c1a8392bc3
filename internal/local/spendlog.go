package local

import (
	"context"
	"encoding/json"
	"net/url"
	"sync"
	"time"
)

const spendVersion = 1

// spendEntry is the stored form of a spendLog.
type spendEntry struct {
	Version int `json:"version"`
	// Started tells the run from an earlier one on the same branch.
	Started  time.Time `json:"started"`
	TotalUSD float64   `json:"total_usd"`
}

// spendLog is the loop's SpendLog, in a file for each branch. It is safe for concurrent use.
type spendLog struct {
	path    string
	started time.Time
	notify  func(string)

	mu     sync.Mutex
	warned bool
}

func (r *Run) spendLog() *spendLog {
	r.mu.Lock()
	defer r.mu.Unlock()
	return &spendLog{path: r.repo.State("spend", url.PathEscape(r.branch.name)+".json"), started: r.branch.rec.State.Started, notify: r.opts.Notify}
}

func (l *spendLog) Total(context.Context) float64 {
	var entry spendEntry
	if json.Unmarshal(contents(l.path), &entry) != nil || entry.Version != spendVersion || !entry.Started.Equal(l.started) {
		return 0
	}
	return entry.TotalUSD
}

func (l *spendLog) Write(ctx context.Context, totalUSD float64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if totalUSD <= l.Total(ctx) {
		return
	}
	data, err := json.Marshal(spendEntry{Version: spendVersion, Started: l.started, TotalUSD: totalUSD})
	if err == nil {
		err = replaceFile(l.path, data)
	}
	if err != nil && !l.warned {
		l.warned = true
		l.notify("If the run is killed, what its last session spent will not count: " + err.Error())
	}
}
