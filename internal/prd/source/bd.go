package source

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"time"

	"ralph/internal/text/cut"
)

const (
	bdTimeout = time.Minute
	// bdGrace is how long bd's children may hold its output open once it has gone.
	bdGrace        = 2 * time.Second
	maxBDErrorText = 2 << 10
	// maxBDText is less than the 64 KiB that Beads stores in a field.
	maxBDText = 60 << 10
)

// bead is one line of `bd export`.
type bead struct {
	Kind        string    `json:"_type"`
	ID          string    `json:"id"`
	Title       string    `json:"title"`
	Description string    `json:"description"`
	Design      string    `json:"design"`
	Acceptance  string    `json:"acceptance_criteria"`
	Notes       string    `json:"notes"`
	Status      string    `json:"status"`
	Priority    int       `json:"priority"`
	Type        string    `json:"issue_type"`
	ExternalRef string    `json:"external_ref"`
	Labels      []string  `json:"labels"`
	Template    bool      `json:"is_template"`
	Created     time.Time `json:"created_at"`
	DeferUntil  time.Time `json:"defer_until"`
	Comments    []struct {
		Text string `json:"text"`
	} `json:"comments"`
	Dependencies []struct {
		On   string `json:"depends_on_id"`
		Type string `json:"type"`
	} `json:"dependencies"`
}

// bd runs the Beads program in one directory.
type bd struct {
	ctx context.Context
	dir string
	env []string
}

func (b bd) run(args ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(b.ctx, bdTimeout)
	defer cancel()
	stdout, stderr := &cut.Buffer{Limit: maxTotalBytes}, &cut.Buffer{Limit: maxBDErrorText}
	cmd := exec.CommandContext(ctx, "bd", args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = b.dir, b.env, stdout, stderr, bdGrace
	switch err := cmd.Run(); {
	case err != nil && ctx.Err() != nil:
		return nil, fmt.Errorf("running bd %s: %w", args[0], ctx.Err())
	case err != nil && !errors.Is(err, exec.ErrWaitDelay):
		return nil, fmt.Errorf("running bd %s: %w: %s", args[0], err, strings.ToValidUTF8(string(bytes.TrimSpace(stderr.Kept)), ""))
	case stdout.Overflowed:
		return nil, refuse("%s: the beads pass the limit of 32 MiB together; prune the closed ones", beadsDir)
	}
	return stdout.Kept, nil
}

// export returns the beads that are work.
func (b bd) export() ([]*bead, error) {
	out, err := b.run("export")
	if err != nil {
		return nil, err
	}
	return parseExport(out)
}

func parseExport(out []byte) (beads []*bead, err error) {
	for lines := json.NewDecoder(bytes.NewReader(out)); ; {
		next := &bead{}
		if err := lines.Decode(next); errors.Is(err, io.EOF) {
			return beads, nil
		} else if err != nil {
			return nil, fmt.Errorf("reading what bd export printed: %w", err)
		}
		if (next.Kind == "" || next.Kind == "issue") && next.Status != "tombstone" && !next.Template {
			beads = append(beads, next)
		}
	}
}

// beadsText makes text fit for a field of Beads, and for an argument.
func beadsText(text string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(cut.Start(text, maxBDText), ""), "\x00", "")
}
