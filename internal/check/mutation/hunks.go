package mutation

import (
	"cmp"
	"io"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"github.com/bluekeyes/go-gitdiff/gitdiff"

	"ralph/internal/check/guard"
	"ralph/internal/check/results"
	"ralph/internal/check/syntax"
	"ralph/internal/git"
	"ralph/internal/record"
)

// hunk is lines that replace others. Lines keep their line breaks.
type hunk struct {
	record.Hunk
	// at is the index, in the new file, of the first added line or of the line after a removal.
	at             int
	added, removed []string
	mode           string
	class          guard.Class
	// source is nil unless the file is source code of a size that can be read.
	source   *source
	coverage results.FileCoverage
	// acting are the added lines whose behaviour is new. behaviour is set when there are any, or when some was removed.
	acting    []int
	behaviour bool
	risk      int
}

// split returns the hunks that are worth reading, those that change behaviour first and the riskiest first among them.
// It counts the files that are not.
func split(in Input) (hunks []*hunk, reading record.Reading) {
	files, _, _ := gitdiff.Parse(strings.NewReader(in.Patch)) // a patch that was cut short still has its first files
	room := maxSourceBytes
	for _, f := range files {
		name := f.NewName
		if f.IsDelete {
			name = f.OldName
		}
		switch class := guard.Classify(in.Guards, name); {
		case class == guard.Lock:
			reading.LockFiles++
		case class == guard.Generated || in.Owned != nil && in.Owned(name) || saysGenerated(in.Head, name):
			reading.Generated++
		case f.IsRename && len(f.TextFragments) == 0 && !f.IsBinary:
			reading.Moves++
		case !f.IsDelete && class != guard.Docs:
			hunks = append(hunks, fileHunks(in.Head, f, class, &room)...)
		}
	}
	hunks, moves := withoutMoves(hunks)
	reading.Moves += moves
	findBehaviour(in, hunks)
	for _, h := range hunks {
		h.risk, h.Reason = weigh(h)
	}
	slices.SortStableFunc(hunks, func(a, b *hunk) int { return cmp.Compare(b.risk, a.risk) })
	return hunks, reading
}

// withoutMoves drops each definition that is removed in one place and added, unchanged, in another.
func withoutMoves(hunks []*hunk) (rest []*hunk, moves int) {
	definition := func(lines []string) string {
		text := strings.Trim(strings.Join(lines, ""), "\r\n")
		// An indented or short run of lines may mean something else in another place.
		if strings.Count(text, "\n") < 2 || text[0] == ' ' || text[0] == '\t' {
			return ""
		}
		return text
	}
	removed := map[string]*hunk{}
	for _, h := range hunks {
		if text := definition(h.removed); text != "" && len(h.added) == 0 && h.class == guard.Source {
			removed[text] = h
		}
	}
	moved := map[*hunk]bool{}
	for _, h := range hunks {
		if from := removed[definition(h.added)]; from != nil && len(h.removed) == 0 && !moved[from] {
			moved[from], moved[h] = true, true
			moves++
		}
	}
	return slices.DeleteFunc(hunks, func(h *hunk) bool { return moved[h] }), moves
}

var generatedHeader = regexp.MustCompile(`(?im)^\W*(code generated .* do not edit|@generated|auto-?generated\b.*do not (edit|modify))`)

func saysGenerated(head fs.FS, name string) bool {
	f, err := head.Open(name)
	if err != nil {
		return false
	}
	defer f.Close()
	start, _ := io.ReadAll(io.LimitReader(f, 1024)) // what cannot be read says nothing
	return generatedHeader.Match(start)
}

// maxSourceBytes bounds the source that is held for one change. Files beyond it are listed, but not broken.
const maxSourceBytes = 16 << 20

// fileHunks returns a file's hunks, and takes the size of the source that it keeps from room.
func fileHunks(head fs.FS, f *gitdiff.File, class guard.Class, room *int) []*hunk {
	info, err := fs.Stat(head, f.NewName)
	if err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file := hunk{Hunk: record.Hunk{Path: f.NewName}, mode: git.ModeFile, class: class}
	if info.Mode()&0o100 != 0 {
		file.mode = git.ModeExecutable
	}
	if class == guard.Source && info.Size() <= int64(min(*room, syntax.MaxSize)) {
		if text, err := fs.ReadFile(head, f.NewName); err == nil {
			file.source = readSource(f.NewName, string(text))
			*room -= len(text)
		}
	}
	var hunks []*hunk
	for _, fragment := range f.TextFragments {
		for _, h := range definitions(file.with(fragment)) {
			h.Line, h.EndLine = max(1, h.at+min(1, len(h.added))), max(1, h.at+len(h.added))
			if h.source != nil && h.source.InTest(h.source.Line(h.Line).From) {
				h.class = guard.Test
			}
			// New tests add to what is checked; only rewritten ones can take from it.
			if h.addedCode()+code(h.Path, h.removed) != "" && (h.class != guard.Test || len(h.removed) > 0) {
				hunks = append(hunks, h)
			}
		}
	}
	return hunks
}

// with returns a copy of the hunk that has a fragment's lines.
func (h *hunk) with(fragment *gitdiff.TextFragment) hunk {
	whole := *h
	for _, line := range fragment.Lines {
		if line.Op == gitdiff.OpAdd {
			whole.added = append(whole.added, line.Line)
		} else {
			whole.removed = append(whole.removed, line.Line)
		}
	}
	whole.at = int(fragment.NewPosition) - min(1, len(whole.added))
	return whole
}

// definitions splits source code at blank lines outside functions, which gives about one part for each function. The
// removed lines go to the part that starts most like them.
func definitions(whole hunk) []*hunk {
	if whole.source == nil || len(whole.added) == 0 {
		return []*hunk{&whole}
	}
	var parts []*hunk
	from := 0
	for i := 1; i <= len(whole.added); i++ {
		if i < len(whole.added) && (strings.TrimSpace(whole.added[i-1]) != "" || !whole.startsDefinition(i)) {
			continue
		}
		part := whole
		part.at, part.added, part.removed, from = whole.at+from, whole.added[from:i], nil, i
		for len(part.added) > 1 && strings.TrimSpace(part.added[len(part.added)-1]) == "" {
			part.added = part.added[:len(part.added)-1]
		}
		parts = append(parts, &part)
	}
	if len(whole.removed) > 0 {
		alike := func(h *hunk) int { return sharedStart(h.added[0], whole.removed[0]) }
		slices.MaxFunc(parts, func(a, b *hunk) int { return cmp.Compare(alike(a), alike(b)) }).removed = whole.removed
	}
	return parts
}

func sharedStart(a, b string) (n int) {
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

// startsDefinition reports whether the added line with an index is unindented, or between a class's methods.
func (h *hunk) startsDefinition(i int) bool {
	if strings.TrimSpace(h.added[i]) == "" {
		return false
	}
	unindented := h.added[i][0] > ' '
	return unindented || len(h.source.Functions) > 0 && h.source.FunctionAt(h.source.Line(h.at+i+1).From) == nil
}
