package record

// Held is a finished session's work that changes protected files. It is taken up again when a writer opens them.
type Held struct {
	// Patch is the path, in the record, of the work, and Paths are the files in it that have to be opened.
	Patch string   `json:"patch"`
	Paths []string `json:"paths"`
	// Revise is set when a person has since asked for something else, so that the work needs another session.
	Revise bool `json:"revise,omitempty"`
}

// Hold keeps a blocked story's work until its next attempt ends.
func (a Attempt) Hold(patch string, paths []string) { a.state.Held = &Held{Patch: patch, Paths: paths} }

// reviseHeld notes that any held work was done before a person's latest word on the story.
func reviseHeld(state *Story) {
	if state.Held != nil {
		held := *state.Held
		held.Revise = true
		state.Held = &held
	}
}
