package redact

import (
	"bytes"
	"regexp"
)

const (
	// keyGap is the most text that may precede a line of a key's body: enough for an encrypted key's headers.
	keyGap = 160
	// keyWidth is the narrowest first line of a key's body. The usual widths are 64 and 70.
	keyWidth = 40
	// keyRest is the narrowest later line, unless it ends in padding.
	keyRest = 16
)

var (
	keyBegin  = []byte("-----BEGIN ")
	keyHeader = regexp.MustCompile(`^-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----`)
)

// keyScanner finds the bodies of private keys in a text that arrives in pieces. It looks for runs of base64 after a
// BEGIN line, so it also finds keys that are indented, quoted, escaped or part of a patch, and ignores a lone header.
type keyScanner struct {
	// reach is how much more text may pass before the open key is given up; 0 outside a key.
	reach int
	// inBody is set once the open key has had a line.
	inBody bool
}

// keyLine is one line of a key's body.
type keyLine struct {
	span
	// header is where the key's BEGIN line starts, if that is in the same piece.
	header int
}

func (k *keyScanner) scan(b []byte) []keyLine {
	var lines []keyLine
	header := 0
	for i := 0; i < len(b); {
		if k.reach > 0 {
			length, secret := k.step(b[i:])
			if secret {
				lines = append(lines, keyLine{span{i, i + length}, header})
			}
			i += length
			continue
		}
		skip := bytes.Index(b[i:], keyBegin)
		if skip < 0 {
			break
		}
		header = i + skip
		i = header + len(keyBegin)
		if text := keyHeader.Find(b[header:min(len(b), header+64)]); text != nil {
			*k = keyScanner{reach: keyGap}
			i = header + len(text)
		}
	}
	return lines
}

// step reads the next run or separator of an open key.
func (k *keyScanner) step(b []byte) (length int, secret bool) {
	length = base64s.run(b)
	switch {
	case hasPrefix(b, "-----END"), bytes.HasPrefix(b, keyBegin):
		k.reach = 0
		return 0, false
	case length >= keyWidth, k.inBody && (length >= keyRest || length >= 4 && b[length-1] == '='):
		*k = keyScanner{reach: keyGap, inBody: true}
		return length, true
	case b[0] == '\\' && len(b) > 1:
		length = 2
	case length == 0:
		length = 1
	}
	k.reach = max(0, k.reach-length)
	return length, false
}
