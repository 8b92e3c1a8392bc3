package guard

import (
	"bytes"
	"io"
	"io/fs"
	"path"
	"slices"

	"ralph/internal/check/filetree"
	"ralph/internal/git"
)

// programStarts are the first bytes of what compilers and linkers write: ELF, Mach-O, a Java class, an archive, and a
// Windows program.
var programStarts = []string{"\x7fELF", "\xcf\xfa\xed\xfe", "\xce\xfa\xed\xfe", "\xca\xfe\xba\xbe", "!<arch>\n", "MZ\x90\x00"}

// BuildOutput returns the new files that are compiled programs. A fixture is not among them, nor a file that a writer opened.
func (r Rules) BuildOutput(after fs.FS, changes []git.Change) (names []string) {
	for _, c := range changes {
		folded := filetree.Fold(c.Path)
		if c.Kind == git.Added && !sourceTypes[path.Ext(folded)] && !filetree.Under(folded, filetree.FixtureDirs) && !r.Opens(c.Path) && isProgram(after, c.Path) {
			names = append(names, c.Path)
		}
	}
	return names
}

func isProgram(tree fs.FS, name string) bool {
	file, err := tree.Open(name)
	if err != nil {
		return false
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, 8)) // what cannot be read does not match
	return slices.ContainsFunc(programStarts, func(magic string) bool { return bytes.HasPrefix(start, []byte(magic)) })
}
