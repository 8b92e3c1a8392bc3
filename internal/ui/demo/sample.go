package demo

import (
	"embed"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"ralph/internal/config"
	"ralph/internal/fakehub"
	"ralph/internal/proc"
)

const (
	sampleName = "timesheet"
	issueTitle = "Hours, minutes and projects"
)

var (
	//go:embed sample agent
	assets embed.FS
	//go:embed issue.md
	issueBody string
)

// installAgent writes the scripted agent to dir, outside the repository, and returns its command.
func installAgent(dir string) (string, error) {
	files, err := fs.Sub(assets, "agent")
	if err != nil {
		return "", err
	}
	return "sh " + proc.Quote(filepath.Join(dir, "agent.sh")), os.CopyFS(dir, files)
}

// sampleFiles returns the sample project, with a ralph.json that names the agent.
func sampleFiles(agentCommand string) (fakehub.Files, error) {
	settings, err := json.MarshalIndent(struct {
		Agent      string            `json:"agent_command"`
		Gates      map[string]string `json:"quality_gates"`
		Acceptance map[string]bool   `json:"acceptance"`
	}{agentCommand, map[string]string{"test": "sh run-tests.sh"}, map[string]bool{"enabled": true}}, "", "  ")
	if err != nil {
		return nil, err
	}
	files := fakehub.Files{config.FileName: string(settings) + "\n"}
	return files, fs.WalkDir(assets, "sample", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := assets.ReadFile(name)
		files[strings.TrimPrefix(name, "sample/")] = string(content)
		return err
	})
}
