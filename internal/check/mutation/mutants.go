package mutation

import (
	"cmp"
	"slices"

	"ralph/internal/git"
)

const (
	// maxMutants and maxMutantBytes bound what Mutants returns, and maxPerHunk what the probe tries.
	maxMutants     = 64
	maxMutantBytes = 8 << 20
	maxPerHunk     = 200
)

// Mutant is a file with one value or decision altered. It defines every name that the file did.
type Mutant struct {
	Edit git.Edit
	Line int
	// How completes "The tests stay green with …".
	How string
}

// Mutants returns the first of a change's mutants: every hunk's likeliest to change behaviour, then every hunk's second,
// and so on. None is in a line that is known not to run.
func Mutants(in Input) []Mutant {
	hunks, _ := split(in)
	var plans []candidate
	for _, h := range hunks {
		if left := h.breakages(); len(left) > 0 {
			plans = append(plans, candidate{hunk: h, left: left})
		}
		if len(plans) == maxMutants {
			break
		}
	}
	var list []Mutant
	size := 0
	for round := range maxMutants {
		for _, h := range plans {
			if round >= len(h.left) {
				continue
			}
			if size += len(h.source.Text); len(list) == maxMutants || size > maxMutantBytes {
				return list
			}
			list = append(list, h.mutant(h.left[round]))
		}
	}
	return list
}

func (h *hunk) mutant(b breakage) Mutant {
	text := h.source.Text
	return Mutant{Edit: git.Edit{Path: h.Path, Mode: h.mode, Content: []byte(text[:b.From] + b.with + text[b.To:])}, Line: b.line, How: b.how}
}

// breakages returns the ways to break a hunk's behaviour in the lines that may run, the likeliest to show first.
func (h *hunk) breakages() (found []breakage) {
	if len(h.acting) == 0 {
		return nil
	}
	for _, n := range h.acting {
		if len(found) < maxPerHunk && !h.isUnrun(n) {
			found = append(found, h.source.breakages(n)...)
		}
	}
	for i := range h.source.Functions {
		fn := &h.source.Functions[i]
		head := h.source.LineAt(fn.Head.From)
		isNew := fn.Name != "" && h.Line <= head && head <= h.EndLine
		if !isNew || len(found) >= maxPerHunk || slices.ContainsFunc(found, func(b breakage) bool { return fn.Body.Holds(b.From) }) {
			continue
		}
		for _, b := range h.source.emptied(fn) {
			if slices.Contains(h.acting, b.line) && !h.isUnrun(b.line) {
				found = append(found, b)
			}
		}
	}
	slices.SortStableFunc(found, func(a, b breakage) int { return cmp.Compare(a.rank, b.rank) })
	return found
}
