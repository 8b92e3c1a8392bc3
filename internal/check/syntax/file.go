package syntax

import (
	"regexp"
	"slices"
	"sort"
	"strings"
)

// MaxSize is the size of the largest file that is worth reading: a larger one is data or generated.
const MaxSize = 1 << 20

const (
	// maxItems bounds the functions and the inline tests that are found in a file.
	maxItems = 2000
	// maxJoined bounds the lines that operators join into one statement. Those in brackets and strings are not counted.
	maxJoined = 40
)

// File is a source file. Lines count from 1.
type File struct {
	Path     string
	Language Language
	// Code is Text with comments and the insides of strings blanked, so an offset means the same in both.
	Text, Code string
	// Comments, the insides of Strings, and Functions are in the order of the text.
	Comments, Strings []Span
	Functions         []Function

	// starts has each line's offset, and around the offset of the bracket that is open there, or -1.
	starts, around []int
	closers        map[int]int
	tests          []Span
}

// Parse reads a file.
func Parse(name, text string) *File {
	f := &File{Path: name, Language: Of(name), Text: text}
	f.Code = lexers[f.Language].blank(text, func(kind tokenKind, s Span) {
		if kind == commentToken {
			f.Comments = append(f.Comments, s)
		} else {
			f.Strings = append(f.Strings, s)
		}
	})
	f.index()
	f.Functions = f.functions()
	if f.Language == Rust {
		for _, at := range rustTest.FindAllStringIndex(f.Code, maxItems) {
			f.tests = append(f.tests, Span{at[0], f.itemEnd(at[1])})
		}
	}
	return f
}

func (f *File) index() {
	f.starts, f.around, f.closers = []int{0}, []int{-1}, map[int]int{}
	open := []int{-1}
	for i := range len(f.Code) {
		switch last := open[len(open)-1]; f.Code[i] {
		case '\n':
			f.starts, f.around = append(f.starts, i+1), append(f.around, last)
		case '(', '[', '{':
			open = append(open, i)
		case ')', ']', '}':
			// A bracket that closes nothing, as in a shell's case, is passed over.
			if last >= 0 && strings.IndexByte("([{", f.Code[last]) == strings.IndexByte(")]}", f.Code[i]) {
				f.closers[last], open = i, open[:len(open)-1]
			}
		}
	}
}

// Lines returns how many lines there are. The text after the last line break is one, even if it is empty.
func (f *File) Lines() int { return len(f.starts) }

// LineAt returns the line that holds an offset.
func (f *File) LineAt(offset int) int { return sort.SearchInts(f.starts, offset+1) }

// Line returns a line without the space and comments around its code. It is empty for a line that is not in the file.
func (f *File) Line(n int) Span {
	if n < 1 || n > len(f.starts) {
		return Span{}
	}
	end := len(f.Code)
	if n < len(f.starts) {
		end = f.starts[n]
	}
	return f.Trim(Span{f.starts[n-1], end})
}

// Trim returns a span without the space and comments at its ends.
func (f *File) Trim(s Span) Span {
	s.To = s.From + len(strings.TrimRight(f.CodeIn(s), " \t\r\n"))
	s.From = s.To - len(strings.TrimLeft(f.CodeIn(s), " \t\r\n"))
	return s
}

// CodeIn returns a part of Code.
func (f *File) CodeIn(s Span) string { return f.Code[s.From:s.To] }

// TextIn returns a part of Text.
func (f *File) TextIn(s Span) string { return f.Text[s.From:s.To] }

// Indent returns how many bytes come before the code of a line that has some.
func (f *File) Indent(n int) int { return f.Line(n).From - f.starts[n-1] }

// Around returns the offset of the innermost bracket that is open where a line starts, or -1.
func (f *File) Around(n int) int { return f.around[n-1] }

// Closer returns the offset of the bracket that closes the one at open, or open itself if none does.
func (f *File) Closer(open int) int { return max(open, f.closers[open]) }

// StatementEnd returns where the statement or expression that includes an offset ends, before any semicolon.
func (f *File) StatementEnd(from int) int {
	joined := 0
	for i := from; i < len(f.Code); i++ {
		switch f.Code[i] {
		case '"', '\'', '`':
			i = f.stringEnd(i)
		case '(', '[', '{':
			i = f.Closer(i)
		case ')', ']', '}', ';':
			return f.Trim(Span{from, i}).To
		case '\n':
			if joined++; joined > maxJoined || !f.Continues(f.LineAt(i)+1) {
				return f.Trim(Span{from, i}).To
			}
		}
	}
	return f.Trim(Span{from, len(f.Code)}).To
}

var (
	openEnd   = regexp.MustCompile(`(?:[=.\\?]|=>|&&|\|\||\s[-+*/])$`)
	openStart = regexp.MustCompile(`^(?:[.?:]|&&|\|\||[-+*/]\s)`)
)

// Continues reports whether an operator or a string joins a line to the one before.
func (f *File) Continues(n int) bool {
	if n < 2 || n > len(f.starts) {
		return false
	}
	if _, inString := slices.BinarySearchFunc(f.Strings, f.starts[n-1]-1, compareSpan); inString {
		return true
	}
	before := f.CodeIn(f.Line(n - 1))
	if f.Language == Python || f.Language == Shell {
		return strings.HasSuffix(before, `\`)
	}
	return openEnd.MatchString(before[max(0, len(before)-2):]) || openStart.MatchString(f.CodeIn(f.Line(n)))
}

func compareSpan(s Span, offset int) int {
	switch {
	case s.To <= offset:
		return -1
	case s.From > offset:
		return 1
	}
	return 0
}

// stringEnd returns the end of the string that starts after an offset, or the offset itself.
func (f *File) stringEnd(quote int) int {
	if i, found := slices.BinarySearchFunc(f.Strings, quote+1, compareSpan); found {
		return f.Strings[i].To
	}
	return quote
}

// InComment reports whether an offset is in a comment.
func (f *File) InComment(offset int) bool {
	_, found := slices.BinarySearchFunc(f.Comments, offset, compareSpan)
	return found
}

// InString reports whether an offset is inside a string.
func (f *File) InString(offset int) bool {
	_, found := slices.BinarySearchFunc(f.Strings, offset, compareSpan)
	return found
}

// Block returns the body of the statement whose head includes an offset: what is in its braces or, in Python, after its
// colon. It is empty when there is none.
func (f *File) Block(from int) Span {
	opener := byte('{')
	if f.Language == Python {
		opener = ':'
	}
	for i, joined := from, 0; i < len(f.Code); i++ {
		switch c := f.Code[i]; {
		case c == '\n':
			if joined++; joined > maxJoined || !f.Continues(f.LineAt(i)+1) {
				return Span{}
			}
		case c == opener && c == ':':
			return Span{i + 1, max(i+1, f.indentedEnd(f.LineAt(from)))}
		case c == opener:
			return Span{i + 1, max(i+1, f.Closer(i))}
		case c == '(' || c == '[' || c == '{':
			i = f.Closer(i)
		}
	}
	return Span{}
}

// indentedEnd returns the end of the last line that is indented under a line.
func (f *File) indentedEnd(head int) int {
	end, indent := f.Line(head).To, f.Indent(head)
	for n := head + 1; n <= f.Lines(); n++ {
		line := f.Line(n)
		if line.From == line.To {
			continue
		}
		if f.Indent(n) <= indent && f.Around(n) == f.Around(head) && !f.Continues(n) {
			break
		}
		end = line.To
	}
	return end
}

var rustTest = regexp.MustCompile(`#\[\s*(?:cfg\s*\(\s*(?:all\s*\(\s*)?test\b|(?:\w+::)*(?:test|rstest|bench)\b)`)

// itemEnd returns the end of the Rust item that goes on at an offset.
func (f *File) itemEnd(from int) int {
	n := strings.IndexAny(f.Code[from:], "{;")
	if n < 0 {
		return len(f.Code)
	}
	return f.Closer(from+n) + 1
}

// InTest reports whether an offset is in tests that a source file holds, as Rust's do.
func (f *File) InTest(offset int) bool {
	return slices.ContainsFunc(f.tests, func(s Span) bool { return s.Holds(offset) })
}
