package mise

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
)

// want is the versions that a repository accepts.
type want struct {
	// constraint is nil for a word, such as "latest".
	constraint *semver.Constraints
	// named is the first version in the constraint.
	named *semver.Version
	// newest asks for the very newest version, even if it gets no long-term support.
	newest bool
	// unknown is set for a word such as "nightly", which no numbered version satisfies.
	unknown bool
}

var (
	buildSuffix = regexp.MustCompile(`\+\S*`)
	// compatible is Python's operator: ~=3.10 means ^3.10, and ~=3.10.2 means ~3.10.2.
	compatibleMinor = regexp.MustCompile(`~=\s*((\d+)\.\d+)(\s|,|$)`)
	pythonOperators = strings.NewReplacer("~=", "~", "===", "=", "==", "=")
	fourthNumber    = regexp.MustCompile(`(\d+\.\d+\.\d+)(?:\.\d+)+`)
	firstVersion    = regexp.MustCompile(`\d+(?:\.\d+){0,2}`)
)

func parseWant(text string) want {
	text = strings.TrimSpace(text)
	switch strings.ToLower(text) {
	case "", "*", "x", "lts", "oldstable", "system":
		return want{}
	case "latest", "stable", "current":
		return want{newest: true}
	}
	text = fourthNumber.ReplaceAllString(buildSuffix.ReplaceAllString(text, ""), "$1")
	text = pythonOperators.Replace(compatibleMinor.ReplaceAllString(text, ">=$1, <=$2$3"))
	constraint, err := semver.NewConstraint(text)
	if err != nil {
		return want{unknown: true}
	}
	return want{constraint: constraint, named: parseVersion(firstVersion.FindString(text))}
}

// parseVersion returns nil for text that is no version. It ignores a fourth number.
func parseVersion(text string) *semver.Version {
	v, err := semver.NewVersion(fourthNumber.ReplaceAllString(text, "$1"))
	if err != nil {
		return nil
	}
	return v
}

// any reports whether whatever is installed will do.
func (w want) any() bool { return w.constraint == nil && !w.unknown }

func (w want) accepts(v *semver.Version) bool {
	if v == nil || w.unknown {
		return false
	}
	if w.constraint == nil {
		return v.Prerelease() == ""
	}
	return w.constraint.Check(v)
}

// release is a version that a source serves.
type release struct {
	source source
	// text is the version as the source writes it.
	text    string
	version *semver.Version
}

// matching returns the releases that w accepts, the best first. The newest of each major version come before the rest,
// so that a tool which does not run on the repository's runtime is next tried in an older one.
// Before all that, if the tool has lines, come those with long-term support, except for the newest that is served.
func (w want) matching(served []release, line func(*semver.Version) uint64) []release {
	served = slices.Clone(served)
	slices.Reverse(served) // sources list the oldest first, which decides between versions that differ in a fourth number
	slices.SortStableFunc(served, func(a, b release) int { return b.version.Compare(a.version) })
	var ranked [6][]release
	var newestLine uint64
	majors := map[uint64]bool{}
	for _, r := range served {
		rank := 0
		if line != nil && !w.newest && r.version.Prerelease() == "" {
			newestLine = cmp.Or(newestLine, line(r.version))
			if line(r.version) == 0 {
				rank = 4
			} else if line(r.version) == newestLine {
				rank = 2
			}
		}
		if majors[r.version.Major()] {
			rank++
		}
		if w.accepts(r.version) {
			majors[r.version.Major()] = true
			ranked[rank] = append(ranked[rank], r)
		}
	}
	return slices.Concat(ranked[:]...)
}

// nearest returns the releases that may stand in for what w names, the best first: those of the same minor version,
// then of the same major. A newer one is better than an older one, since it has all that the repository uses.
func (w want) nearest(served []release) []release {
	if w.named == nil {
		return want{}.matching(served, nil)
	}
	near := slices.DeleteFunc(slices.Clone(served), func(r release) bool {
		return r.version.Major() != w.named.Major() || r.version.Prerelease() != "" || w.accepts(r.version)
	})
	rank := func(r release) (rank int) {
		if r.version.Minor() != w.named.Minor() {
			rank += 2
		}
		if r.version.LessThan(w.named) {
			rank++
		}
		return rank
	}
	slices.SortStableFunc(near, func(a, b release) int {
		closer := a.version.Compare(b.version)
		if a.version.LessThan(w.named) {
			closer = -closer
		}
		return cmp.Or(cmp.Compare(rank(a), rank(b)), closer)
	})
	return near
}
