package results

import (
	"go/scanner"
	"go/token"
	"io"
	"slices"

	"golang.org/x/tools/cover"
)

// goRun is one run of a test binary.
type goRun struct {
	pkg     *goPackage
	profile string
}

func (r *Recorder) readGoCoverage(c *collector, modules goModules, runs []goRun) {
	built, ownPackageOnly := len(r.outputs("go-built")) > 0, len(r.outputs("go-own-package")) > 0
	if len(r.outputs("go-built-by-test")) > 0 || ownPackageOnly && slices.ContainsFunc(runs, func(run goRun) bool { return run.pkg.dir != runs[0].pkg.dir }) {
		c.lines.doubt(golang)
	}
	reader := newGoProfiles(c, modules.resolve)
	for _, run := range runs {
		if run.pkg.startsPrograms && built {
			c.lines.doubt(golang)
		}
		file, err := open(r.scratch, run.profile, maxParsedSize)
		if err == nil {
			err = reader.read(file, sample{TestFiles: run.pkg.testFiles, Partial: run.pkg.startsPrograms && run.pkg.startsItself})
			_ = file.Close()
		}
		if err != nil {
			c.lines.doubt(golang)
		}
	}
}

// goProfiles reads coverage profiles, whose blocks also span comments and blank lines.
type goProfiles struct {
	collector *collector
	resolve   func(name string) string
	code      map[string][]position
}

type position struct{ line, column int }

func (p position) compare(q position) int {
	if p.line != q.line {
		return p.line - q.line
	}
	return p.column - q.column
}

func newGoProfiles(c *collector, resolve func(string) string) *goProfiles {
	return &goProfiles{c, resolve, map[string][]position{}}
}

// read adds a profile, of which about says all but the lines.
func (g *goProfiles) read(profile io.Reader, about sample) error {
	files, err := cover.ParseProfilesFromReader(profile)
	for _, file := range files {
		name := g.resolve(file.FileName)
		if name == "" {
			continue
		}
		code, known := g.code[name]
		if !known {
			code = goTokens(g.collector.checkout.source(name))
			g.code[name] = code
		}
		s := goSample(code, file.Blocks)
		s.TestFiles, s.Partial = about.TestFiles, about.Partial
		g.collector.lines.add(name, s)
	}
	return err
}

func goSample(code []position, blocks []cover.ProfileBlock) (s sample) {
	next := 0
	for _, block := range blocks {
		lines := &s.NotRun
		if block.Count > 0 {
			lines = &s.Run
		}
		// The blocks are sorted, so each token is looked at once.
		first, _ := slices.BinarySearchFunc(code, position{block.StartLine, block.StartCol}, position.compare)
		for next = max(next, first); next < len(code) && code[next].compare(position{block.EndLine, block.EndCol}) < 0; next++ {
			*lines = append(*lines, code[next].line)
		}
	}
	return sample{Run: slices.Compact(s.Run), NotRun: slices.Compact(s.NotRun)}
}

// goTokens returns where a file's tokens are, but for those that only open or close something.
func goTokens(source []byte) (code []position) {
	var s scanner.Scanner
	file := token.NewFileSet().AddFile("", -1, len(source))
	s.Init(file, source, nil, 0)
	for {
		switch at, kind, _ := s.Scan(); kind {
		case token.EOF:
			return code
		case token.LBRACE, token.RBRACE, token.LPAREN, token.RPAREN, token.SEMICOLON, token.COMMA, token.ELSE:
		default:
			p := file.PositionFor(at, false)
			code = append(code, position{p.Line, p.Column})
		}
	}
}
