// Package textfile reads and edits text as people save it: any Unicode encoding and line ending, JSON with comments,
// and markdown. What an edit does not touch stays byte for byte as it was.
package textfile

import (
	"bytes"
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const byteOrderMark = "\ufeff"

// Encoding is how a file stores its text. The zero value is UTF-8 without a byte order mark.
type Encoding int

// The encodings that Ralph reads. All but the first start with a byte order mark.
const (
	UTF8 Encoding = iota
	UTF8BOM
	UTF16LE
	UTF16BE
)

var encodings = [...]encoding.Encoding{
	UTF8: encoding.Nop, UTF8BOM: encoding.Nop,
	UTF16LE: unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), UTF16BE: unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
}

// Error is a fault at one place in a text. Line and Column count from 1, and Column counts characters.
type Error struct {
	Line, Column int
	// Cause says what is wrong and how to fix it.
	Cause string
}

func (e *Error) Error() string {
	return fmt.Sprintf("line %d, column %d: %s", e.Line, e.Column, e.Cause)
}

// Position returns the line and column of a byte offset.
func Position(text string, offset int) (line, column int) {
	before := text[:min(offset, len(text))]
	line = 1 + strings.Count(before, "\n") + strings.Count(before, "\r") - strings.Count(before, "\r\n")
	return line, 1 + utf8.RuneCountInString(before[strings.LastIndexAny(before, "\r\n")+1:])
}

func errorAt(text string, offset int, cause string) *Error {
	line, column := Position(text, offset)
	return &Error{Line: line, Column: column, Cause: cause}
}

// Newline returns the first line ending in text, or "\n" if it has none.
func Newline(text string) string {
	i := strings.IndexAny(text, "\r\n")
	switch {
	case i < 0:
		return "\n"
	case strings.HasPrefix(text[i:], "\r\n"):
		return "\r\n"
	}
	return text[i : i+1]
}

// Decode returns the text of a file that is UTF-8, or UTF-16 with a byte order mark. The mark is left out, and line
// endings stay as they are. Any other encoding is an *Error, since guessing one would corrupt accents.
func Decode(data []byte) (text string, enc Encoding, err error) {
	text = Lossy(data)
	for _, marked := range []Encoding{UTF8BOM, UTF16LE, UTF16BE} {
		if bytes.HasPrefix(data, marked.Encode("")) {
			enc = marked
		}
	}
	if at := strings.IndexByte(text, 0); at >= 0 {
		return "", enc, errorAt(text, at, "a NUL byte, so this is not a text file, or it is UTF-32 or UTF-16 with no byte order mark; save it as plain UTF-8 text")
	}
	again := enc.Encode(text)
	switch {
	case bytes.Equal(again, data):
		return text, enc, nil
	case enc == UTF16LE || enc == UTF16BE:
		return "", enc, errorAt("", 0, "the file starts as UTF-16 but is cut short or damaged; save it as UTF-8")
	}
	at := 0
	for at < len(data)-1 && data[at] == again[at] {
		at++
	}
	for !utf8.RuneStart(again[at]) {
		at--
	}
	return "", enc, errorAt(text, at-len(enc.Encode("")), fmt.Sprintf("byte 0x%02X is not UTF-8 (the file may be Windows-1252 or Latin-1); save it as UTF-8", data[at]))
}

// Lossy is Decode for a file that will not be written back. What is not text becomes U+FFFD.
func Lossy(data []byte) string {
	text, _, _ := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data) // these decoders replace, and never fail
	// BOMOverride does not check what follows a UTF-8 mark.
	return strings.ToValidUTF8(string(text), "\ufffd")
}

// Encode is the inverse of Decode.
func (e Encoding) Encode(text string) []byte {
	if e != UTF8 {
		text = byteOrderMark + text
	}
	data, _ := encodings[e].NewEncoder().Bytes([]byte(text)) // Unicode's encodings hold any text
	return data
}
