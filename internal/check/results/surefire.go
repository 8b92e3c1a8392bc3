package results

import (
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
)

// maxModuleDepth is how many folders without a pom.xml may lie above a Maven module.
const maxModuleDepth = 2

// surefireReports returns the reports of Surefire and Failsafe for the Maven modules in and under a directory.
func surefireReports(c *checkout, dir string, depth int) (reports []string) {
	if c.isFile(path.Join(dir, "pom.xml")) {
		depth = maxModuleDepth
		for _, folder := range []string{"target/surefire-reports", "target/failsafe-reports"} {
			reports = append(reports, list(c.Root, path.Join(dir, folder), ".xml")...)
		}
		reports = slices.DeleteFunc(reports, func(name string) bool { return !strings.HasPrefix(path.Base(name), "TEST-") })
	}
	if depth == 0 {
		return reports
	}
	entries, _ := fs.ReadDir(c.FS(), dir)
	for _, entry := range entries {
		name := entry.Name()
		if entry.IsDir() && len(reports) < maxFiles && !strings.HasPrefix(name, ".") && !slices.Contains([]string{"src", "target", "node_modules"}, name) {
			reports = append(reports, surefireReports(c, path.Join(dir, name), depth-1)...)
		}
	}
	return reports
}

var mavenError = regexp.MustCompile(`(?m)^\[ERROR\] (/.+?\.java):\[\d+,\d+\]`)

func readMavenErrors(c *collector, output string) {
	for _, match := range mavenError.FindAllStringSubmatch(output, -1) {
		c.addUnbuilt(c.checkout.locate(match[1]))
	}
}

// classFiles returns the places, from a module's directory, where the source of a JVM test class may be.
func classFiles(class string) (files []string) {
	outer, _, _ := strings.Cut(class, "$")
	name := strings.ReplaceAll(outer, ".", "/")
	for _, source := range []struct{ folder, extension string }{
		{"java", ".java"}, {"kotlin", ".kt"}, {"java", ".kt"}, {"groovy", ".groovy"}, {"scala", ".scala"},
	} {
		files = append(files, path.Join("src/test", source.folder, name+source.extension))
	}
	return files
}
