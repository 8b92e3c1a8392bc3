package textfile

import (
	"bytes"
	"errors"
	"strings"
	"testing"
)

func TestDecodeReversesEncode(t *testing.T) {
	const want = "{\"café\": \"🥕\ufffd\"}\r\n"
	for _, enc := range []Encoding{UTF8, UTF8BOM, UTF16LE, UTF16BE} {
		text, got, err := Decode(enc.Encode(want))
		if err != nil || text != want || got != enc {
			t.Errorf("%+v: got %q, %+v, %v", enc, text, got, err)
		}
	}
}

func TestDecodeNamesOtherEncodings(t *testing.T) {
	for data, want := range map[string]string{
		"one\ncaf\xe9":           "line 2, column 4: byte 0xE9 is not UTF-8",
		"\xff\xfe\x00\x00a\x00":  "UTF-32",
		"\xef\xbb\xbfna\xefve":   "line 1, column 3: byte 0xEF is not UTF-8",
		"a\x00b\x00":             "no byte order mark",
		"\xff\xfea\x00b":         "cut short",
		"\xff\xfe\x00\xd8a\x00":  "damaged",
		"PK\x03\x04\x00\x00word": "not a text file",
	} {
		if _, _, err := Decode([]byte(data)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", data, err, want)
		}
	}
}

func TestJSONNamesThePlaceAndTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                                "line 1, column 1: the JSON is empty",
		"Hello":                           "line 1, column 1: this is not JSON",
		"{\r\n \"é\": “x”}":               "line 2, column 7: “ is a curly quote",
		"{\"a\": \"x”,\n\"b\": 1}":        "line 1, column 9: ” is a curly quote",
		"{\n\u00a0\"a\": 1}":              "line 2, column 1: a non-breaking space",
		"{\u200b}":                        "line 1, column 2: an invisible character",
		"{\"a\": 1\n \"b\": 2}":           "line 2, column 2: expected a comma or }",
		"[1 2]":                           "line 1, column 4: expected a comma or ]",
		"{\"a\": [1,\n\n":                 "line 1, column 10: the JSON ends too early",
		`{"a": "b`:                        "line 1, column 7: this string is not closed",
		`{"a": "C:\dir"}`:                 "line 1, column 10: this backslash",
		"[\"a\tb\"]":                      "line 1, column 4: a raw tab",
		`{'a': 1}`:                        "line 1, column 2: JSON has no single quotes",
		`{"a": True}`:                     `line 1, column 7: "True" is not a JSON value`,
		`[1, ...]`:                        "line 1, column 5: an ellipsis",
		`{"a" 1}`:                         "line 1, column 6: expected a colon",
		`{"a": 1, {}}`:                    "line 1, column 10: expected a name",
		`{} }`:                            "line 1, column 4: unexpected '}' after the end",
		`[1,,2]`:                          "line 1, column 4: expected a value",
		`[1 /* two]`:                      "line 1, column 4: this comment is never closed",
		strings.Repeat("1,", maxValues+1): "line 1, column 1000002: more than 500,000 values",
		strings.Repeat("[", 100000):       "line 1, column 65: nested more than 64",
	} {
		if _, err := JSON(text); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %q", text, err, want)
		}
	}
}

func TestJSONKeepsItsText(t *testing.T) {
	brackets := strings.Repeat("[", 100)
	for _, text := range []string{
		"// head\n{\"a\": [1, 2,], /* " + brackets + " */} // tail",
		`["\"` + brackets + `"]`,
		strings.Repeat("[", MaxDepth) + strings.Repeat("]", MaxDepth),
	} {
		if v, err := JSON(text); err != nil || string(v.Pack()) != text {
			t.Errorf("%q: got %q, %v", text, v.Pack(), err)
		}
	}
}

func FuzzJSON(f *testing.F) {
	f.Add([]byte("{\"a\": [1, \"b\\n\",], // c\n}"))
	f.Add([]byte("\xff\xfe[\x00]\x00"))
	f.Fuzz(func(t *testing.T, data []byte) {
		text, enc, err := Decode(data)
		if err != nil {
			return
		}
		v, err := JSON(text)
		var place *Error
		switch {
		case err != nil && !errors.As(err, &place):
			t.Fatalf("error without a place: %v", err)
		case err == nil && !bytes.Equal(enc.Encode(string(v.Pack())), data):
			t.Fatalf("%q came back as %q", data, v.Pack())
		}
	})
}
