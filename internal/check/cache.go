package check

import (
	"sync"

	"ralph/internal/config"
	"ralph/internal/record"
)

// GateCache remembers the gates that passed on a tree. It forgets a blocking gate's failure, whose cause may have been
// an ignored file or a service, and a pass with tests set aside, which holds only for some stories.
// It is safe for concurrent use, its zero value is empty, and a nil one stays empty.
type GateCache struct {
	results sync.Map
}

type gateKey struct{ tree, name, cmd string }

// Get returns the results of the gates on tree, if it knows them all.
func (c *GateCache) Get(tree string, gates ...config.Gate) (results []record.Gate, known bool) {
	if c == nil {
		return nil, len(gates) == 0
	}
	for _, g := range gates {
		stored, _ := c.results.Load(gateKey{tree, g.Name, g.Cmd})
		result, ok := stored.(record.Gate)
		if !ok {
			return nil, false
		}
		results = append(results, result)
	}
	return results, true
}

// Put remembers what gates said of tree.
func (c *GateCache) Put(tree string, results []record.Gate) {
	for _, r := range results {
		if c != nil && (r.Passed || !r.Blocking) && len(r.SetAside) == 0 {
			c.results.Store(gateKey{tree, r.Name, r.Cmd}, r)
		}
	}
}
