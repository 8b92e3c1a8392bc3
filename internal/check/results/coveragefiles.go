package results

import (
	"bufio"
	"bytes"
	"io"
	"iter"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/mod/modfile"
)

// readCoverageFiles reads the coverage that Jest and Vitest wrote for the hooks, and that which the gate's configuration names.
func (r *Recorder) readCoverageFiles(c *collector) {
	for _, name := range r.outputs(".lcov") {
		readCoverageFile(c, r.scratch, name, []string{"."})
	}
	for _, name := range r.written(r.matches(r.gate.Coverage)) {
		readCoverageFile(c, r.checkout.Root, name, []string{path.Dir(name), r.gate.WorkingDir})
	}
}

// readCoverageFile tells the formats apart by how they start. The paths in the file start from one of dirs.
func readCoverageFile(c *collector, root *os.Root, name string, dirs []string) {
	file, err := open(root, name, maxParsedSize)
	if err != nil {
		return
	}
	defer file.Close()
	reader := bufio.NewReader(file)
	switch start, _ := reader.Peek(64); {
	case bytes.HasPrefix(start, []byte("mode: ")):
		if newGoProfiles(c, goResolver(c.checkout, dirs)).read(reader, sample{}) != nil {
			c.lines.doubt(golang)
		}
	case bytes.HasPrefix(bytes.TrimLeft(start, "\uFEFF \r\n\t"), []byte("<")):
		readCobertura(c, reader, dirs)
	default:
		readLCOV(c, lines(root, name), dirs)
	}
}

func readLCOV(c *collector, lines iter.Seq[string], dirs []string) {
	var file string
	var s sample
	for line := range lines {
		switch key, value, _ := strings.Cut(strings.TrimSpace(line), ":"); key {
		case "SF":
			file, s = c.checkout.locate(value, dirs...), sample{}
		case "DA":
			if fields := strings.Split(value, ","); len(fields) >= 2 {
				s.count(fields[0], fields[1])
			}
		case "end_of_record":
			if languageOf(file) == javascript {
				s.dropLines(withoutCode(c.checkout.source(file)))
			}
			c.lines.add(file, s)
			file, s = "", sample{}
		}
	}
}

func readCobertura(c *collector, document io.Reader, dirs []string) {
	decoder := newXMLDecoder(document)
	var sources []string
	for element := range elements(decoder) {
		var source string
		var class struct {
			File  string `xml:"filename,attr"`
			Lines []struct {
				Number string `xml:"number,attr"`
				Hits   string `xml:"hits,attr"`
			} `xml:"lines>line"`
		}
		switch {
		case element.Name.Local == "source" && len(sources) < maxSources && decoder.DecodeElement(&source, &element) == nil:
			sources = append(sources, strings.TrimSpace(source))
		case element.Name.Local == "class" && decoder.DecodeElement(&class, &element) == nil:
			var s sample
			for _, line := range class.Lines {
				s.count(line.Number, line.Hits)
			}
			c.lines.add(locateClass(c.checkout, class.File, sources, dirs), s)
		}
	}
}

// maxSources bounds the directories in which each file of a Cobertura report is looked for.
const maxSources = 100

// locateClass returns "" for a name that several source directories have, since the report does not say which it means.
func locateClass(c *checkout, name string, sources, dirs []string) string {
	var found []string
	for _, source := range sources {
		if file := c.locate(path.Join(source, name), dirs...); file != "" && !slices.Contains(found, file) {
			found = append(found, file)
		}
	}
	switch len(found) {
	case 0:
		return c.locate(name, dirs...)
	case 1:
		return found[0]
	}
	return ""
}

// goResolver finds the files of a profile in the module that holds one of dirs.
func goResolver(c *checkout, dirs []string) func(string) string {
	modules := goModules{}
	for _, dir := range dirs {
		if file := c.locate("go.mod", dir); file != "" {
			modules[modfile.ModulePath(c.source(file))] = path.Dir(file)
		}
	}
	return modules.resolve
}

func (s *sample) count(number, hits string) {
	line, lineErr := strconv.Atoi(number)
	switch times, err := strconv.ParseFloat(hits, 64); {
	case lineErr != nil || err != nil:
	case times == 0:
		s.NotRun = append(s.NotRun, line)
	default:
		s.Run = append(s.Run, line)
	}
}

func (s *sample) dropLines(drop map[int]bool) {
	dropped := func(line int) bool { return drop[line] }
	s.Run, s.NotRun = slices.DeleteFunc(s.Run, dropped), slices.DeleteFunc(s.NotRun, dropped)
}

var noCode = regexp.MustCompile(`^(?:[\s{}()\[\];,]|else|try|finally)*(?://.*|/\*.*|\*(?:[ /].*)?)?\s*$`)

// withoutCode returns the lines of a script with only comments and brackets, which reports that come from V8 count too.
func withoutCode(source []byte) map[int]bool {
	empty, number := map[int]bool{}, 0
	for line := range bytes.Lines(source) {
		if number++; noCode.Match(line) {
			empty[number] = true
		}
	}
	return empty
}
