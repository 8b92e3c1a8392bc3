package project

import (
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"ralph/internal/check/filetree"
	"ralph/internal/check/project/command"
	"ralph/internal/text/textfile"
)

const (
	// maxProjects bounds the projects that get gates, and maxDirs the search for them.
	maxProjects = 100
	maxDirs     = 100_000
)

// ecosystem is one kind of project.
type ecosystem struct {
	name string
	// programs are those by which a command is known to work on such a project.
	programs map[string]bool
	// manifest returns the file that makes a folder such a project, or "".
	manifest func(folder) string
	// includes reports whether a project takes in one below it, as a workspace does its members.
	includes func(outer, inner folder) bool
	gates    func(*project) []Gate
	// setup and uses may be nil. uses returns the directories of the project's dependencies in the same repository.
	setup func(*project) []Setup
	uses  func(*project) []string
}

// ecosystems lists make first, since a Makefile that wraps another tool carries the project's own flags.
var ecosystems = []*ecosystem{makeEcosystem, nodeEcosystem, goEcosystem, rustEcosystem, pythonEcosystem, cmakeEcosystem, mavenEcosystem, gradleEcosystem}

// otherPeoplesDirs hold copies, samples and outputs, whose manifests are not projects that the repository checks.
var otherPeoplesDirs = set(`node_modules bower_components vendor vendors third_party third-party thirdparty 3rdparty external extern
	deps venv site-packages dist target test tests __tests__ __mocks__ example examples sample samples demo demos
	bench benches benchmark benchmarks fuzz template templates playground playgrounds`)

// folder is a directory of a tree.
type folder struct {
	tree *filetree.Tree
	dir  string
}

func (f folder) path(name string) string { return path.Join(f.dir, name) }

func (f folder) has(name string) bool { return f.tree.Stat(f.path(name)) != nil }

// first returns the path of the first of the files that exists, or "".
func (f folder) first(names ...string) string {
	if i := slices.IndexFunc(names, f.has); i >= 0 {
		return f.path(names[i])
	}
	return ""
}

// read returns a file's text with Unix line endings, or "" if it cannot be read.
func (f folder) read(name string) string {
	file, _ := f.tree.Resolve(f.path(name))
	return strings.ReplaceAll(textfile.Lossy(f.tree.Read(file)), "\r\n", "\n")
}

// relative returns the path of a folder that lies inside this one.
func (f folder) relative(inner folder) string { return strings.TrimPrefix(inner.dir, f.dir+"/") }

// workingDir returns the directory as a gate names it.
func (f folder) workingDir() string {
	if f.dir == "." {
		return ""
	}
	return f.dir
}

// project is a folder with one ecosystem's manifest. A workspace is one project.
type project struct {
	folder
	*ecosystem
	source  string
	members []folder
	// installFlags are the options with which CI installs its dependencies.
	installFlags []string
}

// repository is the projects of a tree.
type repository struct {
	tree *filetree.Tree
	// projects are in order of depth.
	projects []*project
	// packages are the directories that hold a package.json.
	packages []string
	warnings []string
	traced   map[[2]string][]command.Call
}

func newRepository(tree fs.FS) *repository {
	return &repository{tree: filetree.New(tree), traced: map[[2]string][]command.Call{}}
}

func (r *repository) root() folder { return folder{r.tree, "."} }

// discover finds the projects, the shallowest first.
func (r *repository) discover() {
	dirs := []string{"."}
	for i := 0; i < len(dirs) && i < maxDirs; i++ {
		candidate := false
		for _, entry := range r.tree.Entries(dirs[i]) {
			switch name := entry.Name(); {
			case !entry.IsDir():
				candidate = candidate || mayBeManifest(name)
			case !otherPeoplesDirs[strings.ToLower(name)] && !filetree.FixtureDirs[name] && name[0] != '.' && name[0] != '_' && !strings.Contains(name, "{{"):
				dirs = append(dirs, path.Join(dirs[i], name))
			}
		}
		if !candidate {
			continue
		}
		if len(r.projects) >= maxProjects {
			r.warnings = append(r.warnings, fmt.Sprintf("Ralph takes gates from at most %d projects, so %s and those after it give none. "+
				"Name their gates in ralph.json.", maxProjects, dirs[i]))
			return
		}
		for _, e := range ecosystems {
			r.add(folder{r.tree, dirs[i]}, e)
		}
	}
}

// mayBeManifest is a quick test that spares most directories a closer look.
func mayBeManifest(name string) bool {
	switch path.Ext(name) {
	case ".json", ".mod", ".work", ".toml", ".txt", ".xml", ".gradle", ".kts", ".ini", ".cfg", ".yaml":
		return true
	}
	return name == "setup.py" || command.IsMakefile(name)
}

// add notes a folder's project of one ecosystem. It returns the project that the folder is, or is part of, or nil.
func (r *repository) add(f folder, e *ecosystem) *project {
	source := e.manifest(f)
	if source == "" {
		return nil
	}
	if e == nodeEcosystem && !slices.Contains(r.packages, f.dir) {
		r.packages = append(r.packages, f.dir)
	}
	for _, p := range r.projects {
		switch {
		case p.ecosystem != e || !contains(p.dir, f.dir):
		case p.dir == f.dir || slices.Contains(p.members, f):
			return p
		case e.includes(p.folder, f):
			p.members = append(p.members, f)
			return p
		}
	}
	p := &project{folder: f, ecosystem: e, source: source}
	r.projects = append(r.projects, p)
	return p
}

// nearest returns the project of one ecosystem that a command in dir works on, or nil.
func (r *repository) nearest(dir string, e *ecosystem) *project {
	for _, at := range slices.Concat([]string{dir}, filetree.Ancestors(dir), []string{"."}) {
		if p := r.add(folder{r.tree, at}, e); p != nil {
			return p
		}
	}
	return nil
}

// innermost returns the directory of the deepest project that holds a path; the root when none does.
func (r *repository) innermost(name string) string {
	dir := "."
	for _, p := range r.projects {
		if contains(p.dir, name) && contains(dir, p.dir) {
			dir = p.dir
		}
	}
	return dir
}

var globEscapes = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "{", `\{`)

// paths returns globs for the projects in those directories, and all that they use. It is nil when that is everything.
func (r *repository) paths(dirs ...string) (globs []string) {
	for i := 0; i < len(dirs); i++ {
		if dirs[i] == "." {
			return nil
		}
		globs = append(globs, globEscapes.Replace(dirs[i])+"/**")
		for _, p := range r.projects {
			if p.dir != dirs[i] || p.uses == nil {
				continue
			}
			for _, used := range p.uses(p) {
				if used = p.path(used); fs.ValidPath(used) && !contains(p.dir, used) && !slices.Contains(dirs, used) {
					dirs = append(dirs, used)
				}
			}
		}
	}
	slices.Sort(globs)
	return slices.Compact(globs)
}

// calls returns what a script that runs in dir comes down to.
func (r *repository) calls(script, dir string) []command.Call {
	key := [2]string{script, path.Join(".", dir)}
	calls, ok := r.traced[key]
	if !ok {
		calls = command.Calls(r.tree, command.Command{Script: script, Dir: dir}, r.packages)
		r.traced[key] = calls
	}
	return calls
}

// search lists the files below a folder that have a wanted name, from the folder. It gives up after a few hundred.
func (f folder) search(wanted func(base string) bool) (files []string, complete bool) {
	const maxFound, maxSearched = 200, 2000
	dirs := []string{"."}
	for i := 0; i < len(dirs); i++ {
		if len(files) >= maxFound || i == maxSearched {
			return files, false
		}
		for _, entry := range f.tree.Entries(f.path(dirs[i])) {
			switch name := entry.Name(); {
			case !entry.IsDir() && wanted(name):
				files = append(files, path.Join(dirs[i], name))
			case entry.IsDir() && name[0] != '.' && (!otherPeoplesDirs[name] || name == "test" || name == "tests"):
				dirs = append(dirs, path.Join(dirs[i], name))
			}
		}
	}
	return files, true
}
