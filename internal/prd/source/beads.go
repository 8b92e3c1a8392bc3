package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"ralph/internal/git"
	"ralph/internal/prd"
)

const (
	beadsDir = ".beads"
	// ownRef starts the external reference of a bead that Ralph made; the rest is its story's id.
	ownRef = "ralph:"
	// blockedNote starts the comment that says why Ralph blocked a bead.
	blockedNote = "Blocked:"
	needsInfo   = "needs-info"
)

// ErrEdited says that someone changed a bead after it was claimed, so Write left it open. All else was written.
var ErrEdited = errors.New("the bead was edited during its session, so it stays open")

// beads is a Beads database. It lives outside git, so Write and Claim change it at once, through bd.
type beads struct {
	bd
	mu sync.Mutex
	// claimed holds the text of each story as it was when claimed.
	claimed map[string]string
}

// FindLocal is Find in a checkout on disk, with Beads before the plans. That source runs bd in dir with the
// environment env, until ctx ends. Its Write and Claim take effect at once; the edits that Write returns are those
// that bd made to its exports.
func FindLocal(ctx context.Context, dir string, env []string) (Source, error) {
	root := os.DirFS(dir)
	s, err := findIn(root, ".")
	if !errors.Is(err, ErrNotFound) {
		return s, err
	}
	if entries, _ := list(root, beadsDir); len(entries) == 0 {
		return Find(root)
	}
	if _, lookErr := exec.LookPath("bd"); lookErr != nil {
		return nil, fmt.Errorf("%s/ is here but bd is not installed, so install Beads; otherwise %w", beadsDir, err)
	}
	return &beads{bd: bd{ctx: ctx, dir: dir, env: env}, claimed: map[string]string{}}, nil
}

func (b *beads) Path() string { return beadsDir }

func (b *beads) Owns(name string) bool { return strings.HasPrefix(name, beadsDir+"/") }

func (b *beads) Read(fs.FS) (prd.PRD, []string, error) {
	g, err := b.graph()
	if err != nil {
		return prd.PRD{}, nil, err
	}
	return g.stories()
}

func (g *graph) stories() (prd.PRD, []string, error) {
	work := slices.DeleteFunc(slices.Clone(g.all), g.isContainer)
	// A tracker's closed beads pile up, so the oldest are left out once there are too many.
	surplus := len(work) - prd.MaxStories
	var p prd.PRD
	for _, one := range work {
		if one.Status == "closed" && surplus > 0 {
			surplus--
			continue
		}
		if len(p.Stories) == 2*prd.MaxStories {
			break
		}
		p.Stories = append(p.Stories, g.story(one))
	}
	return validated(beadsDir, p, nil)
}

func (b *beads) graph() (*graph, error) {
	all, err := b.export()
	if err != nil {
		return nil, err
	}
	return newGraph(all, time.Now()), nil
}

// Claim marks a bead in_progress, and remembers its text so that Write can tell if it has been edited.
func (b *beads) Claim(root fs.FS, id string) ([]git.Edit, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	g, err := b.graph()
	if err != nil {
		return nil, err
	}
	one := g.byStory[id]
	if one == nil || g.story(one).Status != prd.Todo {
		return nil, refuse("%s: there is no open bead %q to claim", beadsDir, id)
	}
	if _, err := b.run("update", "--status=in_progress", "--", one.ID); err != nil {
		return nil, err
	}
	b.claimed[id] = one.text()
	return b.exports(root), nil
}

func (b *beads) Write(root fs.FS, p prd.PRD) ([]git.Edit, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	g, err := b.graph()
	if err != nil {
		return nil, err
	}
	var edited error
	for _, want := range p.Stories {
		one := g.byStory[want.ID]
		if one == nil {
			if one, err = b.create(want, g); err != nil {
				return nil, err
			}
		}
		if g.story(one).Shows(want) {
			continue
		}
		text, claimed := b.claimed[want.ID]
		if want.Status == prd.Done && claimed && text != one.text() {
			edited = errors.Join(edited, fmt.Errorf("%s: %w", want.ID, ErrEdited))
		} else if err := b.setStatus(one, want); err != nil {
			return nil, err
		}
	}
	return b.exports(root), edited
}

// create adds a bead for a story of Ralph's. Beads chooses its id, so the story's goes in the external reference.
func (b *beads) create(s prd.Story, g *graph) (*bead, error) {
	if err := prd.CheckID(s.ID); err != nil {
		return nil, errorWithin(beadsDir, err)
	}
	s.Tidy()
	var criteria strings.Builder
	for _, c := range s.Criteria {
		criteria.WriteString("- " + strings.Join(strings.Fields(c), " ") + "\n")
	}
	const maxTitleBytes = 500
	args := []string{"create", "--silent", "--external-ref=" + ownRef + s.ID, "--title=" + beadsText(s.Title[:min(len(s.Title), maxTitleBytes)]),
		"--description=" + beadsText(s.Description), "--acceptance=" + beadsText(criteria.String())}
	if prd.IsBug(s.ID) {
		args = append(args, "--type=bug", "--priority=1")
	}
	for _, id := range s.DependsOn {
		if other := g.byStory[id]; other != nil {
			args = append(args, "--deps="+other.ID)
		}
	}
	out, err := b.run(args...)
	if err != nil {
		return nil, err
	}
	g.byStory[s.ID] = &bead{ID: strings.TrimSpace(string(out)), Status: "open"}
	return g.byStory[s.ID], nil
}

func (b *beads) setStatus(one *bead, want prd.Story) error {
	update := []string{"update"}
	if one.Status == "blocked" && want.Status != prd.Blocked && slices.Contains(one.Labels, needsInfo) {
		update = append(update, "--remove-label="+needsInfo)
	}
	var commands [][]string
	switch want.Status {
	case prd.Done:
		if len(update) > 1 {
			commands = append(commands, append(update, "--", one.ID))
		}
		// Ralph has judged the story; bd would refuse while a bead that it depends on is still to be closed.
		commands = append(commands, []string{"close", "--force", "--reason=Passed in Ralph", "--", one.ID})
	case prd.Blocked:
		commands = [][]string{
			{"comments", "add", "--", one.ID, beadsText(blockedNote + " " + want.BlockedReason)},
			append(update, "--status=blocked", "--add-label="+needsInfo, "--", one.ID),
		}
	case prd.Skipped:
		commands = [][]string{append(update, "--status=deferred", "--", one.ID)}
	default:
		commands = [][]string{append(update, "--status=open", "--", one.ID)}
	}
	for _, args := range commands {
		if _, err := b.run(args...); err != nil {
			return err
		}
	}
	return nil
}

// exports returns what bd has done to the files that a project may keep in git.
func (b *beads) exports(root fs.FS) (edits []git.Edit) {
	for _, name := range []string{beadsDir + "/issues.jsonl", beadsDir + "/interactions.jsonl"} {
		before, errBefore := (&reader{root: root}).read(name)
		after, errAfter := (&reader{root: os.DirFS(b.dir)}).read(name)
		if cmp.Or(errBefore, errAfter) == nil {
			edits = append(edits, change(root, name, before, after)...)
		}
	}
	return edits
}
