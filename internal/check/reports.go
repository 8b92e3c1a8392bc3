package check

import (
	"maps"
	"slices"
	"sync"

	"ralph/internal/check/runner"
)

// maxReportedTrees bounds a ReportCache, whose entries grow with the suite.
const maxReportedTrees = 24

// ReportCache remembers what each test did on the trees that were used last, so that a change can be compared with its
// parent without another run. It is safe for concurrent use, its zero value is empty, and a nil one stays empty.
type ReportCache struct {
	mu      sync.Mutex
	reports map[string]runner.Reports
	// order has the trees, the least recently used first.
	order []string
}

// Get returns the reports that are known of tree. The caller may change the map.
func (c *ReportCache) Get(tree string) runner.Reports {
	found := runner.Reports{}
	if c == nil {
		return found
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if known, ok := c.reports[tree]; ok {
		maps.Copy(found, known)
		c.touch(tree)
	}
	return found
}

// Put replaces what is known of tree.
func (c *ReportCache) Put(tree string, reports runner.Reports) {
	if c == nil || len(reports) == 0 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.reports == nil {
		c.reports = map[string]runner.Reports{}
	}
	c.reports[tree] = maps.Clone(reports)
	if c.touch(tree); len(c.order) > maxReportedTrees {
		delete(c.reports, c.order[0])
		c.order = c.order[1:]
	}
}

func (c *ReportCache) touch(tree string) {
	c.order = append(slices.DeleteFunc(c.order, func(other string) bool { return other == tree }), tree)
}
