package git

// File modes in a tree.
const (
	ModeFile       = "100644"
	ModeExecutable = "100755"
	ModeSymlink    = "120000"
	ModeSubmodule  = "160000"
	modeDir        = "40000"
)

// ChangeKind is what happened to a path.
type ChangeKind byte

// The kinds of change. A change of mode or type is Modified.
const (
	Added    ChangeKind = 'A'
	Modified ChangeKind = 'M'
	Deleted  ChangeKind = 'D'
	Renamed  ChangeKind = 'R'
)

// Change is one path's difference between two trees.
type Change struct {
	Kind ChangeKind
	Path string
	// OldPath differs from Path only in a rename.
	OldPath string
	// The mode and object of a side where the file does not exist are empty.
	OldMode, NewMode     string
	OldObject, NewObject string
}

// Edit sets or removes one path in a tree.
type Edit struct {
	Path   string
	Remove bool
	// Content is the new file, unless Object names a stored one.
	Content []byte
	Object  string
	// Mode defaults to ModeFile.
	Mode string
}

// Apply returns the edits that make a change.
func (c Change) Apply() []Edit {
	edits := []Edit{{Path: c.OldPath, Remove: true}}
	if c.NewObject != "" {
		edits = append(edits, Edit{Path: c.Path, Mode: c.NewMode, Object: c.NewObject})
	}
	return edits
}
