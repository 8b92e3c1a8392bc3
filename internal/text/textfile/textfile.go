// Package textfile reads and edits text as people save it: any Unicode encoding and line ending, JSON with comments,
// and markdown. What an edit does not touch stays byte for byte as it was.
package textfile

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

const byteOrderMark = "\ufeff"

// Encoding is how a file stores its text. The zero value is UTF-8 without a byte order mark.
type Encoding struct {
	UTF16, BigEndian, BOM bool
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

// Decode returns the text of a UTF-8 or UTF-16 file, without its byte order mark and with its line endings as they
// are. Any other encoding is an *Error, since guessing one would corrupt accents.
func Decode(data []byte) (text string, enc Encoding, err error) {
	if bytes.HasPrefix(data, []byte("\xff\xfe\x00\x00")) || bytes.HasPrefix(data, []byte("\x00\x00\xfe\xff")) {
		return "", enc, errorAt("", 0, "the file is UTF-32; save it as UTF-8")
	}
	enc = sniff(data)
	if enc.UTF16 {
		text, err = decodeUTF16(data, enc)
	} else {
		text = string(data)
	}
	if err != nil {
		return "", enc, err
	}
	text, enc.BOM = strings.CutPrefix(text, byteOrderMark)
	for i, r := range text {
		switch {
		case r == 0:
			return "", enc, errorAt(text, i, "a NUL byte, so this is not a text file; save it as plain UTF-8 text")
		case r == utf8.RuneError && !strings.HasPrefix(text[i:], string(utf8.RuneError)):
			return "", enc, errorAt(text, i, fmt.Sprintf(
				"byte 0x%02X is not UTF-8 (the file may be Windows-1252 or Latin-1); save it as UTF-8", text[i]))
		}
	}
	return text, enc, nil
}

// sniff knows UTF-16 by its byte order mark, or by the zero half of a first character that is ASCII.
func sniff(data []byte) Encoding {
	switch {
	case len(data) < 2:
		return Encoding{}
	case data[0] == 0xff && data[1] == 0xfe, data[0] != 0 && data[1] == 0:
		return Encoding{UTF16: true}
	case data[0] == 0xfe && data[1] == 0xff, data[0] == 0 && data[1] != 0:
		return Encoding{UTF16: true, BigEndian: true}
	}
	return Encoding{}
}

func decodeUTF16(data []byte, enc Encoding) (string, error) {
	units := make([]uint16, len(data)/2)
	for i := range units {
		units[i] = enc.order().Uint16(data[2*i:])
	}
	text := string(utf16.Decode(units))
	if !bytes.Equal(enc.Encode(text), data) {
		return "", errorAt("", 0, "the file starts as UTF-16 but is cut short or damaged; save it as UTF-8")
	}
	return text, nil
}

type byteOrder interface {
	binary.ByteOrder
	binary.AppendByteOrder
}

func (e Encoding) order() byteOrder {
	if e.BigEndian {
		return binary.BigEndian
	}
	return binary.LittleEndian
}

// Encode is the inverse of Decode.
func (e Encoding) Encode(text string) []byte {
	if e.BOM {
		text = byteOrderMark + text
	}
	if !e.UTF16 {
		return []byte(text)
	}
	data := make([]byte, 0, 2*len(text))
	for _, unit := range utf16.Encode([]rune(text)) {
		data = e.order().AppendUint16(data, unit)
	}
	return data
}
