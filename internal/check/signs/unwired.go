package signs

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"ralph/internal/check/guard"
	"ralph/internal/check/syntax"
	"ralph/internal/git"
	"ralph/internal/record"
)

// maxMentions is how many files may mention the new names before the search is given up.
const maxMentions = 500

// onlyTestsCall gives one note for each file with new functions that its tests use and nothing else does.
func onlyTestsCall(ctx context.Context, c *change) (notes []record.Note, _ error) {
	suspects := slices.DeleteFunc(slices.Clone(c.added), func(fn function) bool {
		return !c.testsUse(fn.Name) || fn.isCalledUnseen() || c.uses(fn.file.File, fn) || c.isPublic(fn)
	})
	suspects, err := c.withoutUsed(ctx, suspects)
	for len(suspects) > 0 {
		first := suspects[0]
		n := len(suspects)
		suspects = slices.DeleteFunc(suspects, func(fn function) bool { return fn.file == first.file })
		detail := fmt.Sprintf("Only tests call the new function %s.", quote(first.Name))
		if n -= len(suspects); n > 1 {
			detail = fmt.Sprintf("Only tests call the new function %s, and %d more in this file.", quote(first.Name), n-1)
		}
		notes = append(notes, first.file.note(first.Head.From, detail))
	}
	return notes, err
}

// testsUse reports whether a changed test has a name in its code.
func (c *change) testsUse(name string) bool {
	return slices.ContainsFunc(c.tests, func(f *file) bool {
		inline := slices.Contains(c.sources, f)
		return slices.ContainsFunc(mentions(f.Code, name), func(at int) bool { return !inline || f.InTest(at) })
	})
}

// mentions returns the offsets at which a name stands as a whole word.
func mentions(text, name string) (offsets []int) {
	for from := 0; len(offsets) < maxMatches; {
		n := strings.Index(text[from:], name)
		if n < 0 {
			break
		}
		at := from + n
		from = at + len(name)
		if !word.MatchString(text[max(0, at-1):at]) && !word.MatchString(text[from:min(len(text), from+1)]) {
			offsets = append(offsets, at)
		}
	}
	return offsets
}

// withoutUsed drops the functions that any file but a test uses or documents. When it cannot tell, it drops them all.
func (c *change) withoutUsed(ctx context.Context, suspects []function) ([]function, error) {
	if len(suspects) == 0 {
		return nil, nil
	}
	args := []string{"grep", "-l", "-z", "-I", "-w", "-F"}
	for _, fn := range suspects {
		args = append(args, "-e", fn.Name)
	}
	out, err := c.Repo.Run(ctx, git.Call{Args: append(args, c.After), Limit: maxMentions * 200})
	if failed, ok := errors.AsType[*git.Error](err); ok && failed.ExitCode == 1 || errors.Is(err, git.ErrTooLarge) || len(out.Fields()) > maxMentions {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	for _, found := range out.Fields() {
		name := strings.TrimPrefix(found, c.After+":")
		if len(suspects) == 0 || guard.Classify(c.Guards, name) == guard.Test || plans.MatchString(name) {
			continue
		}
		f := c.parse(name)
		suspects = slices.DeleteFunc(suspects, func(fn function) bool { return f.Text == "" || c.uses(f, fn) })
	}
	return suspects, nil
}

var (
	// plans are the files that describe work to be done, and so name functions before anything calls them.
	plans = regexp.MustCompile(`(?i)(?:^|/)(?:[^/]*prd[^/]*\.(?:json|md|ya?ml)|progress\.txt|agents\.md|claude\.md|ralph\.md)$|^\.ralph/`)
	// listing is the start of a statement that imports or exports names and uses none.
	listing  = regexp.MustCompile(`^(?:import\b[^(]|from \S+ import\b|export\s*\{|use |(?:module\.)?exports(?:\.\w+)?\s*=\s*(?:\{|\w+;?$)|(?:const|let|var) \{(?:$|.*= require\())`)
	compound = regexp.MustCompile(`[a-z][A-Z_]`)
)

// uses reports whether a file that is not a test calls, publishes or documents a function.
func (c *change) uses(f *syntax.File, fn function) bool {
	return slices.ContainsFunc(mentions(f.Text, fn.Name), func(at int) bool {
		before, after := f.Text[max(0, at-1):at], f.Text[at+len(fn.Name):]
		switch {
		case f.InComment(at) || f.InTest(at) || f.Path == fn.file.Path && (fn.Body.Holds(at) || fn.Head.Holds(at) || f.LineAt(at) == f.LineAt(fn.Head.From)):
			return false
		case f.Language == syntax.Unknown || f.InString(at):
			// In prose, a name that is a plain word counts only where it is written as code.
			return compound.MatchString(fn.Name) || strings.HasPrefix(after, "(") || strings.ContainsAny(before, "`.:{\"'") && !strings.HasPrefix(after, " ")
		}
		return !isListed(f, at) || strings.HasPrefix(after, " as ") || strings.HasPrefix(after, ":") || c.isEntryPoint(f.Path)
	})
}

// isListed reports whether the name at an offset is only imported or exported there.
func isListed(f *syntax.File, at int) bool {
	n := f.LineAt(at)
	if f.FunctionAt(at) != nil || strings.HasPrefix(f.Code[at+len(word.FindString(f.Code[at:])):], "(") {
		return false
	}
	if around := f.Around(n); around >= 0 && f.Language != syntax.Java {
		n = f.LineAt(around)
	}
	return listing.MatchString(f.CodeIn(f.Line(n)))
}
