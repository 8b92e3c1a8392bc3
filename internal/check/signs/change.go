package signs

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/bluekeyes/go-gitdiff/gitdiff"

	"ralph/internal/check/guard"
	"ralph/internal/check/syntax"
	"ralph/internal/git"
	"ralph/internal/record"
	"ralph/internal/text/cut"
	"ralph/internal/text/escape"
)

const (
	// What lies beyond these bounds is not looked at.
	maxPatch       = 8 << 20
	maxSourceBytes = 16 << 20
	maxFunctions   = 200
	// maxMatches bounds the matches of one pattern in one file.
	maxMatches = 1000
)

// change is the code that a change adds to.
type change struct {
	Input
	after *git.Tree
	// A Rust file is in both sources and tests, since it may hold either.
	sources, tests []*file
	// added are the source's functions whose names are new.
	added []function
	// room is how many more bytes may be read.
	room int
}

// file is a changed file as it is afterwards.
type file struct {
	*syntax.File
	// isNew has the added lines, except those that only moved.
	isNew map[int]bool
}

type function struct {
	*syntax.Function
	file *file
}

var (
	generated    = regexp.MustCompile(`(?i)code generated .* do not edit|@generated|auto-?generated`)
	functionName = regexp.MustCompile(`([\w$]+)(?:[(<\[]| = (?:async |func|\(|\w+ =>))`)
	word         = regexp.MustCompile(`[\w$]+`)
)

func read(ctx context.Context, in Input) (*change, error) {
	patch, err := in.Repo.Patch(ctx, in.Before, in.After, 0, maxPatch)
	if err != nil {
		return nil, err
	}
	diffs, _, _ := gitdiff.Parse(strings.NewReader(patch)) // a patch that was cut short still has its first files
	c := &change{Input: in, after: in.Repo.Tree(in.After), room: maxSourceBytes}
	added, removed := addedLines(diffs)
	oldNames := map[string]bool{}
	for _, changed := range in.Changes {
		class := guard.Classify(in.Guards, changed.Path)
		if class != guard.Source && class != guard.Test || syntax.Of(changed.Path) == syntax.Unknown || len(added[changed.Path]) == 0 {
			continue
		}
		f := &file{File: c.parse(changed.Path), isNew: added[changed.Path]}
		if generated.MatchString(cut.Start(f.Text, 500)) || guard.IsSample(f.Path) {
			continue
		}
		if class == guard.Source {
			c.sources = append(c.sources, f)
			f.addOldNames(oldNames)
		}
		if class == guard.Test || f.Language == syntax.Rust {
			c.tests = append(c.tests, f)
		}
	}
	c.findAdded(oldNames, removed)
	return c, context.Cause(ctx)
}

// addedLines returns the lines that each file gains, less those that some file loses, and the functions that the lost lines name.
func addedLines(diffs []*gitdiff.File) (added map[string]map[int]bool, removedNames map[string]bool) {
	added, removedNames = map[string]map[int]bool{}, map[string]bool{}
	removed := map[string]int{}
	for _, d := range diffs {
		for _, fragment := range d.TextFragments {
			for _, line := range fragment.Lines[:fragment.LinesDeleted] {
				removed[strings.TrimSpace(line.Line)]++
				for _, at := range functionName.FindAllStringSubmatchIndex(line.Line, maxMatches) {
					name := firstGroup(line.Line, at)
					removedNames[name] = removedNames[name] || syntax.Of(d.OldName) != syntax.Unknown
				}
			}
		}
	}
	for _, d := range diffs {
		added[d.NewName] = map[int]bool{}
		for _, fragment := range d.TextFragments {
			for i, line := range fragment.Lines[fragment.LinesDeleted:] {
				text := strings.TrimSpace(line.Line)
				if removed[text]--; removed[text] < 0 {
					added[d.NewName][int(fragment.NewPosition)+i] = true
				}
			}
		}
	}
	return added, removedNames
}

// text returns a file after the change. One that is missing, or too large, is empty.
func (c *change) text(name string) string {
	info, err := c.after.Lstat(name)
	if err != nil || !info.Mode().IsRegular() || info.Size() > int64(min(c.room, syntax.MaxSize)) {
		return ""
	}
	content, _ := c.after.ReadFile(name) // what cannot be read shows no sign
	c.room -= len(content)
	return string(content)
}

func (c *change) parse(name string) *syntax.File { return syntax.Parse(name, c.text(name)) }

func (f *file) addOldNames(names map[string]bool) {
	for _, fn := range f.Functions {
		if !f.adds(fn.Head.From) {
			names[fn.Name] = true
		}
	}
}

// findAdded takes a function for new unless a changed file keeps another of its name, or a removed line had the name.
func (c *change) findAdded(kept, removed map[string]bool) {
	for _, f := range c.sources {
		for i, fn := range f.Functions {
			if fn.Name != "" && !kept[fn.Name] && !removed[fn.Name] && !f.InTest(fn.Head.From) && len(c.added) < maxFunctions {
				c.added = append(c.added, function{&f.Functions[i], f})
			}
		}
	}
}

// adds reports whether an offset is in a new line.
func (f *file) adds(offset int) bool { return f.isNew[f.LineAt(offset)] }

// matches returns a pattern's matches, with their groups, that start in new lines and not in a comment or a string.
func (f *file) matches(re *regexp.Regexp) [][]int {
	if re == nil {
		return nil
	}
	return slices.DeleteFunc(re.FindAllStringSubmatchIndex(f.Text, maxMatches), func(at []int) bool {
		return !f.adds(at[0]) || f.InComment(at[0]) || f.InString(at[0])
	})
}

// productMatches is matches without those in inline tests.
func (f *file) productMatches(re *regexp.Regexp) [][]int {
	return slices.DeleteFunc(f.matches(re), func(at []int) bool { return f.InTest(at[0]) })
}

// lineAt returns the code of the line that holds an offset.
func (f *file) lineAt(offset int) string { return f.CodeIn(f.Line(f.LineAt(offset))) }

func (f *file) note(offset int, detail string) record.Note {
	return record.Note{Kind: record.Unfinished, Path: f.Path, Line: f.LineAt(offset), Detail: detail}
}

// quote gives the start of some code as a code span.
func quote(code string) string {
	if before, _, found := strings.Cut(code, "|"); found {
		code = before + "…" // a bar cannot stand in a code span
	}
	return "`" + cut.Truncate(escape.OneLine(strings.ReplaceAll(code, "`", "'")), 80) + "`"
}

// owner returns the function that holds an offset, or else the code that starts its line; or nil.
func (f *file) owner(offset int) *syntax.Function {
	return cmp.Or(f.FunctionAt(offset), f.FunctionAt(f.Line(f.LineAt(offset)).From))
}

// holder names the function that holds an offset, for the start of a sentence.
func (f *file) holder(offset int) string {
	if fn := f.owner(offset); fn != nil && fn.Name != "" {
		return quote(fn.Name)
	}
	return "The code"
}

// enclosing returns the lines that open the blocks around a line, from the inside out.
func enclosing(f *syntax.File, n int) (heads []int) {
	if f.Language != syntax.Python {
		for ; f.Around(n) >= 0; heads = append(heads, n) {
			n = f.LineAt(f.Around(n))
		}
		return heads
	}
	for indent := f.Indent(n); n > 1 && indent > 0; {
		n--
		if line := f.Line(n); line.From < line.To && f.Around(n) < 0 && !f.Continues(n) && f.Indent(n) < indent {
			heads, indent = append(heads, n), f.Indent(n)
		}
	}
	return heads
}

// within reports whether an offset's line, or one that opens a block around it, matches a pattern.
func (f *file) within(offset int, head *regexp.Regexp) bool {
	n := f.LineAt(offset)
	return slices.ContainsFunc(append(enclosing(f.File, n), n), func(n int) bool { return head.MatchString(f.TextIn(f.Line(n))) })
}

// calls matches a call of a function.
func calls(name string) *regexp.Regexp {
	return regexp.MustCompile(`(?:^|[^\w$])` + regexp.QuoteMeta(name) + `\(`)
}
