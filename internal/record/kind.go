package record

import "strings"

// The prefixes of the ids that Ralph gives to stories of its own.
const (
	bugPrefix   = "BUG-"
	roundPrefix = "ROUND-"
)

// Kind is how a story is treated because of where it came from.
type Kind struct {
	// Rank orders the stories that could start: the lowest goes first.
	Rank int
	// CommitType is the type in the subject of the story's commit. A type that the story declares replaces it.
	CommitType string
	// Merge is set when the story brings in the commit Story.Merge. It runs alone, starts from the merge's result, and
	// is made again instead of being rebased.
	Merge bool
	// Round is set on one round of a RALPH.md package. The package is its prompt, and it may change nothing.
	Round bool
	// Correction is set when a person asked for the change, so that the session is asked what it has learned.
	Correction bool
	// Exact is set when the change is given, so that no session runs and only the guards and the gates judge it.
	Exact bool
	// MayChangeNothing passes an empty change on the gates alone, since a clean checkout follows and decides.
	MayChangeNothing bool
	// GetsTester is set when an independent tester writes tests for the story. Others only run the tests that exist.
	GetsTester bool
	Evidence
}

// Evidence is what a story has to show. A BUG story from a review takes it from the story that it repairs.
type Evidence struct {
	// AllGates runs every gate, and not only those that the change affects.
	AllGates bool
	// RepairsBranch is set when the story is to make the branch work again. It may start although setup fails, and
	// needs no failing test under `proof: require`.
	RepairsBranch bool
	// ReviewSuffices passes the story on a review whose evidence points at nothing that it changed.
	ReviewSuffices bool
}

// The ranks of stories.
const (
	rankMerge = iota
	rankBug
	rankPlanned
)

var bugKind = Kind{Rank: rankBug, CommitType: "fix"}

// kinds has a row for each origin. A review suffices for the final and the merge story because a clean checkout
// confirms them, and for a round because it promises nothing in particular.
var kinds = map[Origin]Kind{
	"":             {Rank: rankPlanned, CommitType: "feat", GetsTester: true},
	FromReview:     bugKind,
	FromCI:         bugKind,
	FromFeedback:   {Rank: rankBug, CommitType: "fix", Correction: true},
	FromSuggestion: {Rank: rankBug, CommitType: "fix", Exact: true},
	FromFinal:      {Rank: rankBug, CommitType: "fix", MayChangeNothing: true, Evidence: Evidence{AllGates: true, RepairsBranch: true, ReviewSuffices: true}},
	FromMerge:      {Rank: rankMerge, CommitType: "chore", Merge: true, Evidence: Evidence{RepairsBranch: true, ReviewSuffices: true}},
	FromLoop:       {Rank: rankPlanned, CommitType: "feat", Round: true, Evidence: Evidence{ReviewSuffices: true}},
}

// Kind returns how a story is treated. One that a person gave a BUG id counts as a BUG story.
func (r *Record) Kind(id string) Kind {
	origin := r.Story(id).Origin
	kind, known := kinds[origin]
	if !known || origin == "" && strings.HasPrefix(strings.ToUpper(id), bugPrefix) {
		kind = bugKind
	}
	if s := r.PRD.Story(id); s != nil && s.Type != "" {
		kind.CommitType = string(s.Type)
	}
	kind.Evidence = kinds[r.Story(r.Original(id)).Origin].Evidence
	return kind
}
