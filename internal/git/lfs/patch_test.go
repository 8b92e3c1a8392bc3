package lfs

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"ralph/internal/git"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestOnlyWholePointersInAPatchCount(t *testing.T) {
	repo := must(git.Init(t.Context(), filepath.Join(t.TempDir(), "git"), git.Isolated()))
	defer repo.Close()
	pointer := func(digit string, size int64) git.Pointer {
		return git.Pointer{OID: strings.Repeat(digit, 64), Size: size}
	}
	file := func(path string, content ...string) git.Edit {
		return git.Edit{Path: path, Content: []byte(strings.Join(content, ""))}
	}
	const prose = "one\ntwo\nthree\nfour\n"
	before := must(repo.Edit("", []git.Edit{
		file("b resized", pointer("1", 5).String()), file("c same size", pointer("2", 5).String()), file("d deleted", pointer("3", 5).String()),
		file("e prose after", pointer("4", 5).String(), prose),
	}))
	after := must(repo.Edit("", []git.Edit{
		file("a new", pointer("a", 1).String()), file("b resized", pointer("b", 9).String()), file("c same size", pointer("c", 5).String()),
		file("e prose after", pointer("e", 5).String(), prose), file("f prose before", prose, pointer("f", 5).String()),
	}))
	got := patchPointers(must(repo.BinaryPatch(t.Context(), before, after, 1<<20)))
	if want := []git.Pointer{pointer("a", 1), pointer("b", 9), pointer("c", 5)}; !slices.Equal(got, want) {
		t.Errorf("the patch points to %v, want %v", got, want)
	}
}
