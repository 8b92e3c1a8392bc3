package results

import (
	"errors"
	"strings"
)

// hookNode loads one script into every Node.js process, which finds out for itself which runner it is in.
func (r *Recorder) hookNode() error {
	option := `--require "` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(r.path("hooks/node/hook.cjs")) + `"`
	r.prepend("NODE_OPTIONS", option, " ")
	r.set("RALPH_RESULTS_NODE_OPTION", option)
	return errors.Join(r.shim("node", "hooks/node/node.sh", "node"), r.selectFiles(javascript, r.wanted(javascriptEndings...)))
}
