package results

import (
	"cmp"
	"encoding/xml"
	"io"
	"iter"
	"path"
	"slices"
	"strings"

	"golang.org/x/net/html/charset"

	"ralph/internal/text/cut"
)

type junitCase struct {
	Name     string         `xml:"name,attr"`
	Class    string         `xml:"classname,attr"`
	File     string         `xml:"file,attr"`
	Failures []junitProblem `xml:"failure"`
	Errors   []junitProblem `xml:"error"`
	Skipped  *struct{}      `xml:"skipped"`
}

type junitProblem struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// readJUnit reads the reports that the gate wrote. Those that its configuration names replace what the hooks saw, which
// would be the same tests under other names.
func (r *Recorder) readJUnit(c *collector) {
	files := r.written(r.resultFiles())
	if len(files) > 0 && len(r.gate.Results) > 0 {
		c.forgetTests()
	}
	for _, name := range files {
		if file, err := open(r.checkout.Root, name, maxParsedSize); err == nil {
			readJUnitFile(c, file, []string{path.Dir(name), r.gate.WorkingDir})
			_ = file.Close()
		}
	}
}

// readJUnitFile reads test cases up to the end of a report, or the first flaw in it. Its paths start from one of dirs.
func readJUnitFile(c *collector, report io.Reader, dirs []string) {
	add, decoder := c.batch(), newXMLDecoder(report)
	// The suite's file, or its name, may be the only place that says where its cases are.
	var suite string
	files := map[[3]string]string{}
	for element := range elements(decoder) {
		if element.Name.Local == "testsuite" {
			suite = cmp.Or(attribute(element, "file"), attribute(element, "name"))
		}
		var test junitCase
		if element.Name.Local != "testcase" || decoder.DecodeElement(&test, &element) != nil {
			continue
		}
		place := [3]string{test.File, test.Class, suite}
		if _, known := files[place]; !known && len(files) < maxFiles {
			files[place] = test.locate(c.checkout, suite, dirs)
		}
		if t := test.result(files[place]); test.failedToLoad() {
			c.addUnbuilt(cmp.Or(t.File, t.Name))
		} else {
			add(t)
		}
	}
}

// failedToLoad recognises the case that pytest writes for a file that it could not import.
func (j junitCase) failedToLoad() bool {
	return len(j.Errors) > 0 && j.Errors[0].Message == "collection failure"
}

func (j junitCase) result(file string) Test {
	t := Test{Name: j.Name, File: file}
	if j.Class != "" && j.Class != j.Name && !strings.HasSuffix("/"+file, "/"+j.Class) {
		t.Name = j.Class + "." + j.Name
	}
	if problems := slices.Concat(j.Failures, j.Errors); len(problems) > 0 {
		t.Status, t.Message = Failed, strings.TrimSpace(problems[0].Text)
		// The text usually repeats the message, but may do so only after a long trace.
		if message := problems[0].Message; !strings.Contains(cut.Start(t.Message, maxMessageSize), message) {
			t.Message = message + "\n" + t.Message
		}
	} else if j.Skipped != nil {
		t.Status = Skipped
	}
	return t
}

func (j junitCase) locate(c *checkout, suite string, dirs []string) string {
	candidates := slices.Concat([]string{j.File, j.Class, suite}, classFiles(j.Class))
	// A Python class is named after its module.
	for module := strings.ReplaceAll(cmp.Or(j.Class, j.Name), ".", "/"); module != "." && module != "/" && len(module) <= maxNameSize; module = path.Dir(module) {
		candidates = append(candidates, module+".py")
	}
	for _, name := range candidates {
		if file := c.locate(name, dirs...); file != "" {
			return file
		}
	}
	return ""
}

func newXMLDecoder(document io.Reader) *xml.Decoder {
	decoder := xml.NewDecoder(document)
	decoder.CharsetReader = charset.NewReaderLabel
	return decoder
}

// elements yields the start of each element, up to the end of the document or its first flaw.
func elements(decoder *xml.Decoder) iter.Seq[xml.StartElement] {
	return func(yield func(xml.StartElement) bool) {
		for {
			token, err := decoder.Token()
			if err != nil {
				return
			}
			if element, ok := token.(xml.StartElement); ok && !yield(element) {
				return
			}
		}
	}
}

func attribute(element xml.StartElement, name string) string {
	for _, a := range element.Attr {
		if a.Name.Local == name {
			return a.Value
		}
	}
	return ""
}
