package command

import (
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"ralph/internal/check/filetree"
	"ralph/internal/text/cut"
)

// maxNamed bounds the scripts that one message names.
const maxNamed = 20

// guardPackages forbids changes to the scripts that commands run, and to how the package manager runs them.
func (c *comparison) guardPackages(packages map[string]*nodePackage) {
	settings := slices.DeleteFunc(slices.Clone(c.paths), func(name string) bool { return !managerFiles[path.Base(filetree.Fold(name))] })
	for _, name := range slices.Sorted(maps.Keys(packages)) {
		if pkg := packages[name]; len(pkg.guarded) > 0 {
			c.guardScripts(pkg)
			c.guardManagerSettings(pkg, settings)
		}
	}
}

func (c *comparison) guardScripts(pkg *nodePackage) {
	if _, changed := c.touched[pkg.path]; !changed {
		return
	}
	text := c.after.Text(pkg.path)
	altered := pkg.altered(text)
	if len(altered) == 0 {
		return
	}
	var reverted []byte
	if c.edited(pkg.path) {
		reverted = restoreScripts(c.before.Text(pkg.path), text, altered)
		if len(pkg.altered(string(reverted))) > 0 {
			reverted = nil
		}
	}
	c.revertPart(pkg.path, fmt.Sprintf("changes the script %s, which %s runs", cut.Names(altered, maxNamed), pkg.guarded[altered[0]]), reverted)
}

// altered returns the guarded scripts that differ in another version of the file.
func (pkg *nodePackage) altered(text string) []string {
	scripts := readScripts(text)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(pkg.guarded)), func(name string) bool { return scripts[name] == pkg.scripts[name] })
}

// restoreScripts puts some scripts back as they were and leaves every other byte alone. It returns nil if it cannot.
func restoreScripts(before, after string, restore []string) []byte {
	_, was := scriptsObject(before)
	root, now := scriptsObject(after)
	if was == nil || now == nil {
		return nil
	}
	for _, name := range restore {
		named := func(m hujson.ObjectMember) bool { return memberName(m) == name }
		at := slices.IndexFunc(now.Members, named)
		now.Members = slices.DeleteFunc(now.Members, named)
		if old := slices.IndexFunc(was.Members, named); old >= 0 {
			if at < 0 {
				at = min(old, len(now.Members))
			}
			now.Members = slices.Insert(now.Members, at, was.Members[old])
		}
	}
	if n := len(now.Members); n > 0 {
		// Anything after the last value would be packed with a trailing comma.
		now.Members[n-1].Value.AfterExtra = nil
	}
	return root.Pack()
}

func scriptsObject(text string) (root hujson.Value, scripts *hujson.Object) {
	if readScripts(text) == nil {
		return root, nil
	}
	root, err := hujson.Parse([]byte(text))
	if err != nil {
		return root, nil
	}
	if value := root.Find("/scripts"); value != nil {
		scripts, _ = value.Value.(*hujson.Object)
	}
	return root, scripts
}

func memberName(m hujson.ObjectMember) string {
	name, _ := m.Name.Value.(hujson.Literal)
	return name.String()
}

var (
	managerFiles = set(".npmrc .yarnrc .yarnrc.yml pnpm-workspace.yaml")
	// redirecting settings change what running a script means; hookSettings turn pre and post scripts off.
	redirecting  = regexp.MustCompile(`(?i)^[\s"'-]*(?:script[-_]?shell|node[-_]?options|yarn[-_]?path|workspaces?|(?:user|global)config)\b[^-]|^\s*"?\$\{|^\s*"[^"]*\\u`)
	hookSettings = regexp.MustCompile(`(?i)^[\s"'-]*(?:ignore[-_]?scripts|enable[-_]?pre[-_]?post[-_]?scripts)\b`)
)

// guardManagerSettings looks at the changed settings files beside a package and above it.
func (c *comparison) guardManagerSettings(pkg *nodePackage, changed []string) {
	hooked := false
	for name := range pkg.guarded {
		hooked = hooked || pkg.scripts["pre"+name] != "" || pkg.scripts["post"+name] != ""
	}
	matters := func(line string) bool {
		return redirecting.MatchString(line+"\n") || hooked && hookSettings.MatchString(line)
	}
	for _, name := range changed {
		if _, above := filetree.Within(pkg.path, path.Dir(name)); !above && path.Dir(name) != "." {
			continue
		}
		was, _ := splitLines(c.before.Text(name), matters)
		now, rest := splitLines(c.after.Text(name), matters)
		unreadable := c.after.Stat(name) != nil && (!c.after.IsFile(name) || c.after.Read(name) == nil)
		if slices.Equal(was, now) && !unreadable {
			continue
		}
		var reverted []byte
		if kept := strings.Join(append(was, rest...), "\n"); c.edited(name) && len(rest) > 0 {
			reverted = []byte(kept + "\n")
		}
		c.revertPart(name, "changes how the package manager runs the scripts of the gates", reverted)
	}
}

func splitLines(text string, pick func(string) bool) (picked, rest []string) {
	for line := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
		if pick(line) {
			picked = append(picked, line)
		} else {
			rest = append(rest, line)
		}
	}
	return picked, rest
}
