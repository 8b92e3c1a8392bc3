package config

import "bytes"

// Starter returns a ralph.json, in plain JSON, that holds the given gates, setup and tools. With no gates it
// leaves quality_gates out, so that Ralph goes on looking for them; likewise the other two.
func Starter(gates []Gate, setup []string, tools []Tool) []byte {
	cfg, versions := Default(), map[string]string{}
	for _, tool := range tools {
		versions[tool.Name] = tool.Version
	}
	return encode(struct {
		Agent string            `json:"agent_command"`
		Tools map[string]string `json:"tools,omitempty"`
		Setup []string          `json:"setup,omitempty"`
		Gates gateTable         `json:"quality_gates,omitempty"`
	}{cfg.Agent.Command, versions, setup, gates})
}

// gateTable encodes as an object whose keys keep their order.
type gateTable []Gate

func (t gateTable) MarshalJSON() ([]byte, error) {
	members := make([][]byte, len(t))
	for i, g := range t {
		members[i] = append(append(encode(g.Name), ':'), encode(struct {
			Cmd        string            `json:"cmd"`
			Blocking   bool              `json:"blocking"`
			Timeout    float64           `json:"timeout,omitempty"`
			WorkingDir string            `json:"working_dir,omitempty"`
			Env        map[string]string `json:"env,omitempty"`
			Paths      []string          `json:"paths,omitempty"`
			Results    []string          `json:"results,omitempty"`
			Coverage   []string          `json:"coverage,omitempty"`
		}{g.Cmd, g.Blocking, g.Timeout.Seconds(), g.WorkingDir, g.Env, g.Paths, g.Results, g.Coverage})...)
	}
	return append(append([]byte{'{'}, bytes.Join(members, []byte{','})...), '}'), nil
}
