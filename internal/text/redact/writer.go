package redact

import (
	"bytes"
	"io"
	"slices"
)

const (
	// holdLimit is the most of an unfinished line that a Writer keeps back.
	holdLimit = 256 << 10
	// overlap is how much of a longer line it keeps, in case a secret starts there.
	overlap = 2 * maxLength
	// lead is how much text before a secret may be needed to recognise it, such as a key's headers.
	lead = 2 * keyGap
)

// Writer returns a writer that redacts what it passes to w, also when a secret is split across writes.
// Complete lines are passed on at once, and memory is bounded for lines of any length. Close passes on the rest,
// and does not close w. The writer is not safe for concurrent use.
func (r *Redactor) Writer(w io.Writer) io.WriteCloser { return &writer{redactor: r, to: w} }

type writer struct {
	redactor *Redactor
	to       io.Writer
	held     []byte
	out      []byte
	keys     keyScanner
	// long is set while the start of the current line has already been passed on.
	long *masker
	// inToken is set when that start ended within a token.
	inToken bool
}

func (w *writer) Write(p []byte) (int, error) {
	written := 0
	for piece := range slices.Chunk(p, overlap) {
		if err := w.write(piece); err != nil {
			return written, err
		}
		written += len(piece)
	}
	return written, nil
}

func (w *writer) write(p []byte) error {
	if w.inToken {
		p = p[dotted.run(p):]
		w.inToken = len(p) == 0
	}
	w.held = append(w.held, p...)
	if i := bytes.LastIndexByte(p, '\n'); i >= 0 {
		return w.passLines(len(w.held) - len(p) + i + 1)
	}
	if len(w.held) > holdLimit {
		return w.passStart()
	}
	return nil
}

func (w *writer) Close() error { return w.passLines(len(w.held)) }

// passLines passes on the first n bytes, which end a line.
func (w *writer) passLines(n int) error {
	lines, out := w.held[:n], w.out[:0]
	if w.long != nil {
		rest := lines[:lineEnd(lines, 0)]
		out, _ = w.long.mask(out, rest, span{0, len(rest)}, w.redactor.spans(rest, &w.keys))
		lines, w.long = lines[len(rest):], nil
	}
	return w.pass(maskLines(out, lines, w.redactor.spans(lines, &w.keys)), n)
}

// passStart passes on the start of a line that is too long to hold, and never cuts it within a secret or its lead.
func (w *writer) passStart() error {
	if w.long == nil {
		w.long = &masker{json: hasPrefix(w.held, `{"`) || hasPrefix(w.held, `[{"`) || hasPrefix(w.held, `["`)}
	}
	ahead := w.keys
	spans := w.redactor.spans(w.held, &ahead)
	cut := len(w.held) - overlap
	spans = slices.DeleteFunc(spans, func(s span) bool { return s.start >= cut+lead })
	if len(spans) > 0 {
		cut = max(cut, spans[len(spans)-1].end)
	}
	w.inToken = len(bytes.TrimRight(w.held[cut:], ".")) == 0 && len(spans) > 0 && spans[len(spans)-1].end == cut
	out, n := w.long.mask(w.out[:0], w.held, span{0, cut}, spans)
	w.keys.scan(w.held[:n])
	return w.pass(out, n)
}

// pass writes out in place of the first n held bytes.
func (w *writer) pass(out []byte, n int) error {
	w.held, w.out = append(w.held[:0], w.held[n:]...), out
	if len(out) == 0 {
		return nil
	}
	_, err := w.to.Write(out)
	return err
}
