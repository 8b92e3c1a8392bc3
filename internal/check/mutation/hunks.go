package mutation

import (
	"io"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"github.com/bluekeyes/go-gitdiff/gitdiff"

	"ralph/internal/check/guard"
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
	// source is set on code that can be broken.
	source bool
	risk   int
}

// split returns the hunks that are worth reading, and counts the files that are not.
func split(in Input) (hunks []*hunk, reading record.Reading) {
	files, _, _ := gitdiff.Parse(strings.NewReader(in.Patch)) // a patch that was cut short still has its first files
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
			hunks = append(hunks, fileHunks(in.Head, f, class)...)
		}
	}
	hunks, moves := withoutMoves(hunks)
	reading.Moves += moves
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
		if text := definition(h.removed); text != "" && len(h.added) == 0 && h.source {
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

func fileHunks(head fs.FS, f *gitdiff.File, class guard.Class) []*hunk {
	info, err := fs.Stat(head, f.NewName)
	if err != nil || !info.Mode().IsRegular() {
		return nil
	}
	mode := git.ModeFile
	if info.Mode()&0o100 != 0 {
		mode = git.ModeExecutable
	}
	var hunks []*hunk
	for _, fragment := range f.TextFragments {
		whole := hunk{at: int(fragment.NewPosition), mode: mode, source: class == guard.Source}
		for _, line := range fragment.Lines {
			if line.Op == gitdiff.OpAdd {
				whole.added = append(whole.added, line.Line)
			} else {
				whole.removed = append(whole.removed, line.Line)
			}
		}
		if len(whole.added) > 0 {
			whole.at--
		}
		for _, h := range definitions(whole) {
			// New tests add to what is checked; only rewritten ones can take from it.
			if code(f.NewName, h.added)+code(f.NewName, h.removed) == "" || class == guard.Test && len(h.removed) == 0 {
				continue
			}
			h.Path, h.Line, h.EndLine = f.NewName, max(1, h.at+min(1, len(h.added))), max(1, h.at+len(h.added))
			h.risk, h.Reason = weigh(h, class)
			hunks = append(hunks, h)
		}
	}
	return hunks
}

// definitions splits new source code where an unindented line follows a blank one, which is about one per function.
func definitions(whole hunk) []*hunk {
	var parts []*hunk
	from := 0
	for i := 1; i <= len(whole.added) && whole.source && len(whole.removed) == 0; i++ {
		if i == len(whole.added) || strings.TrimSpace(whole.added[i-1]) == "" && !strings.ContainsAny(whole.added[i][:1], " \t\r\n") {
			part := whole
			part.at, part.added, from = whole.at+from, whole.added[from:i], i
			for len(part.added) > 1 && strings.TrimSpace(part.added[len(part.added)-1]) == "" {
				part.added = part.added[:len(part.added)-1]
			}
			parts = append(parts, &part)
		}
	}
	if parts == nil {
		return []*hunk{&whole}
	}
	return parts
}

var (
	inert    = regexp.MustCompile(`^\s*($|//|#|\*[ /]|\*$|--\s|[(){}\[\],;]+\s*$|(import|package|use|using)\s|from\s+\S+\s+import\s)`)
	goImport = regexp.MustCompile(`^\t([\w.]+ )?"[\w./-]+"\s*$`)
	// longComment opens a block comment or a docstring.
	longComment = regexp.MustCompile(`^\s*(/\*|"""|''')(\s*\S)?`)
)

// liveLines reports, for each line, whether it is more than space, a comment, a bracket or an import.
func liveLines(name string, lines []string) []bool {
	live := make([]bool, len(lines))
	closer := ""
	for i, line := range lines {
		line = strings.TrimRight(line, "\r\n")
		match := longComment.FindStringSubmatch(line)
		// Quotes alone on a line may as well end a string that began before the hunk.
		if closer == "" && match != nil && (match[1] == "/*" || match[2] != "") {
			_, line, _ = strings.Cut(line, match[1])
			closer = strings.Replace(match[1], "/*", "*/", 1)
		}
		if closer != "" {
			if strings.Contains(line, closer) {
				closer = ""
			}
			continue
		}
		imports := strings.HasSuffix(name, ".go") && goImport.MatchString(line) && !strings.HasPrefix(line, "\treturn ")
		live[i] = !imports && !inert.MatchString(line)
	}
	return live
}

// code returns the live lines, joined.
func code(name string, lines []string) string {
	var kept strings.Builder
	for i, live := range liveLines(name, lines) {
		if live {
			kept.WriteString(lines[i])
		}
	}
	return kept.String()
}
