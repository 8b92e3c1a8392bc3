package record

// NoteKind is a kind of change that is allowed, but that a person should see.
type NoteKind string

// The kinds of note.
const (
	ChangedExpectation NoteKind = "changed_expectation"
	ChangedTestConfig  NoteKind = "changed_test_config"
	DeletedTest        NoteKind = "deleted_test"
	AllowedChange      NoteKind = "allowed_change"
	NewDependency      NoteKind = "new_dependency"
	// Unfinished is a plain sign of work that only appears done.
	Unfinished NoteKind = "unfinished"
	// StoppedTest is a test that still exists and no longer runs; SkippedTest is a new one that never did.
	StoppedTest NoteKind = "stopped_test"
	SkippedTest NoteKind = "skipped_test"
	// Unreviewed is a file whose diff was too large to show the reviewer.
	Unreviewed NoteKind = "unreviewed"
	NewBinary  NoteKind = "new_binary"
	// LeftOut is a program that a session built, which Ralph did not commit.
	LeftOut NoteKind = "left_out"
	// Guarded is what the guards would undo in a story, seen in a change that Ralph did not make.
	Guarded NoteKind = "guarded"
)

// Note is something that Ralph saw in a change.
type Note struct {
	Kind NoteKind `json:"kind"`
	Path string   `json:"path"`
	// Line is 0 when the note is about the whole file.
	Line   int    `json:"line,omitempty"`
	Detail string `json:"detail,omitempty"`
	// Tests are those that the note is about, up to 50.
	Tests []Test `json:"tests,omitempty"`
}
