package prd

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"fmt"
)

// Example is a small valid PRD, to show beside an error.
const Example = `{
  "project": "Pantry",
  "userStories": [
    {
      "id": "US-001",
      "title": "Store expiry dates",
      "description": "As a cook, I want each item's expiry date saved.",
      "acceptanceCriteria": ["Dates survive a restart", "A date in the past is refused"],
      "priority": 1,
      "passes": false
    }
  ]
}`

//go:embed schema.json
var schema []byte

// Schema returns the JSON Schema of the canonical shape.
func Schema() []byte { return bytes.Clone(schema) }

type canonicalPRD struct {
	Project     string           `json:"project"`
	BranchName  string           `json:"branchName"`
	BaseBranch  string           `json:"baseBranch,omitempty"`
	Description string           `json:"description"`
	Stories     []canonicalStory `json:"userStories"`
}

type canonicalStory struct {
	ID            string   `json:"id"`
	Title         string   `json:"title"`
	Type          Type     `json:"type,omitempty"`
	Description   string   `json:"description"`
	Criteria      []string `json:"acceptanceCriteria,omitzero"`
	Priority      int      `json:"priority"`
	DependsOn     []string `json:"dependsOn,omitzero"`
	Files         []string `json:"files,omitzero"`
	Model         string   `json:"model,omitempty"`
	CommitMessage string   `json:"commitMessage,omitempty"`
	Passes        bool     `json:"passes"`
	Notes         string   `json:"notes"`
	Status        Status   `json:"status,omitempty"`
	BlockedReason string   `json:"blockedReason,omitempty"`
}

// Marshal writes the canonical `userStories` shape, which Unmarshal reads back exactly and Parse reads too.
// Every story has `passes`; only a blocked or skipped one has `status`.
func Marshal(p PRD) []byte {
	out := canonicalPRD{p.Project, p.BranchName, p.BaseBranch, p.Description, make([]canonicalStory, len(p.Stories))}
	for i, s := range p.Stories {
		out.Stories[i] = canonicalStory{
			ID: s.ID, Title: s.Title, Type: s.Type, Description: s.Description, Criteria: s.Criteria, Priority: s.Priority,
			DependsOn: s.DependsOn, Files: s.Files, Model: s.Model, CommitMessage: s.CommitMessage,
			Passes: s.Status == Done, Notes: s.Notes, BlockedReason: s.BlockedReason,
		}
		if s.Status == Blocked || s.Status == Skipped {
			out.Stories[i].Status = s.Status
		}
	}
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false)
	enc.SetIndent("", "  ")
	_ = enc.Encode(out) // Strings, integers and booleans always encode.
	return buf.Bytes()
}

// Unmarshal reads what Marshal wrote, with no limits, leniency or validation.
func Unmarshal(data []byte) (PRD, error) {
	var in canonicalPRD
	if err := json.Unmarshal(data, &in); err != nil {
		return PRD{}, fmt.Errorf("reading the stored stories: %w", err)
	}
	p := PRD{Project: in.Project, BranchName: in.BranchName, BaseBranch: in.BaseBranch, Description: in.Description}
	for _, s := range in.Stories {
		switch {
		case s.Passes:
			s.Status = Done
		case s.Status == "":
			s.Status = Todo
		case s.Status != Blocked && s.Status != Skipped:
			return PRD{}, fmt.Errorf("reading the stored stories: story %q has the unknown status %q", s.ID, s.Status)
		}
		p.Stories = append(p.Stories, Story{
			ID: s.ID, Title: s.Title, Type: s.Type, Description: s.Description, Criteria: s.Criteria, Priority: s.Priority,
			DependsOn: s.DependsOn, Files: s.Files, Model: s.Model, CommitMessage: s.CommitMessage,
			Status: s.Status, Notes: s.Notes, BlockedReason: s.BlockedReason,
		})
	}
	return p, nil
}
