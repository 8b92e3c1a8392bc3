package redact

import (
	"bytes"
	"encoding/json"
)

// maskLines appends b, which starts a line, to out with spans masked.
func maskLines(out, b []byte, spans []span) []byte {
	done := 0
	for len(spans) > 0 {
		start := done + bytes.LastIndexByte(b[done:spans[0].start], '\n') + 1
		// Take the spans of one line, and of the lines that a multi-line secret joins to it.
		end, n := start, 0
		for ; n < len(spans) && (n == 0 || spans[n].start < end); n++ {
			if spans[n].end > end {
				end = lineEnd(b, spans[n].end)
			}
		}
		out = append(out, b[done:start]...)
		m := masker{json: opensJSON(b[start:end]) && json.Valid(b[start:end])}
		out, done = m.mask(out, b[:end], span{start, end}, spans[:n])
		spans = spans[n:]
	}
	return append(out, b[done:]...)
}

func lineEnd(b []byte, from int) int {
	if i := bytes.IndexByte(b[from:], '\n'); i >= 0 {
		return from + i
	}
	return len(b)
}

func opensJSON(line []byte) bool {
	line = bytes.TrimLeft(line, " \t")
	return hasPrefix(line, "{") || hasPrefix(line, "[")
}

// masker masks one line, which may arrive in pieces.
type masker struct {
	// json is set when the line's syntax must survive.
	json bool
	// quoted is set inside a JSON string.
	quoted bool
}

// mask appends the given part of b to out with spans masked. It returns where it stopped, which is past the part's end
// if that lies within a JSON escape or number.
func (m *masker) mask(out, b []byte, part span, spans []span) ([]byte, int) {
	i := part.start
	if !m.json {
		for _, s := range spans {
			out = append(append(out, b[i:s.start]...), Mask...)
			i = s.end
		}
		return append(out, b[i:part.end]...), part.end
	}
	for masked := false; i < part.end; {
		for len(spans) > 0 && spans[0].end <= i {
			spans, masked = spans[1:], false
		}
		length, syntax := m.unit(b[i:])
		switch {
		case syntax || len(spans) == 0 || spans[0].start >= i+length:
			out, masked = append(out, b[i:i+length]...), false
		case !m.quoted:
			out = append(out, `"`+Mask+`"`...)
		case !masked:
			out, masked = append(out, Mask...), true
		}
		i += length
	}
	return out, i
}

var literal = newAlphabet(alphanumeric + "+-.")

// unit reads the next piece of JSON that must be kept or masked as a whole. Syntax is always kept.
func (m *masker) unit(b []byte) (length int, syntax bool) {
	switch {
	case b[0] == '"':
		m.quoted = !m.quoted
		return 1, true
	case !m.quoted:
		length = literal.run(b)
		return max(1, length), length == 0
	case hasPrefix(b, `\u`):
		return min(len(b), len(`\u0000`)), false
	case b[0] == '\\':
		return min(len(b), len(`\n`)), false
	}
	return 1, false
}
