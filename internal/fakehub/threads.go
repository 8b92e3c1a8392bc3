package fakehub

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// EditReview replaces the summary of anyone's review.
func (r *Repo) EditReview(actor string, number int, id int64, body string) {
	defer r.lock()()
	rv := must(find(must(r.pull(number)).pull.reviews, func(rv *Review) bool { return rv.ID == id }))
	rv.Body, rv.edit = body, lastEdit{actor, r.hub.now()}
}

// EditReviewComment replaces the body of anyone's comment on lines.
func (r *Repo) EditReviewComment(actor string, number int, id int64, body string) {
	defer r.lock()()
	cm := must(must(r.pull(number)).pull.reviewComment(id))
	cm.Body, cm.edit = body, lastEdit{actor, r.hub.now()}
}

// SetResolved resolves the thread that starts with a comment, or opens it again.
func (r *Repo) SetResolved(actor string, number int, first int64, resolved bool) {
	defer r.lock()()
	is := must(r.pull(number))
	r.setResolved(actor, is, must(is.pull.reviewComment(first)), resolved)
}

func (p *pull) reviewComment(id int64) (*ReviewComment, error) {
	return find(p.reviewComments, func(cm *ReviewComment) bool { return cm.ID == id })
}

func (p *pull) thread(first *ReviewComment) []*ReviewComment {
	return filter(p.reviewComments, func(cm *ReviewComment) bool { return cmp.Or(cm.InReplyTo, cm.ID) == first.ID })
}

type threadJSON struct {
	NodeID   string              `json:"node_id"`
	Comments []reviewCommentJSON `json:"comments"`
}

func (r *Repo) setResolved(actor string, is *issue, first *ReviewComment, resolved bool) {
	if first.Resolved == resolved {
		return
	}
	action := "unresolved"
	if first.Resolved = resolved; resolved {
		action = "resolved"
	}
	r.emit(actor, "pull_request_review_thread", payload{Action: action, Pull: r.pullJSON(is), Thread: &threadJSON{
		NodeID:   nodeID("PRRT", r.id, int64(is.Number), first.ID),
		Comments: mapped(is.pull.thread(first), func(cm *ReviewComment) reviewCommentJSON { return r.reviewCommentJSON(is, cm) }),
	}})
}

func reactToReviewComment(c *call) (any, error) {
	for _, is := range c.repo.issues {
		if is.pull == nil {
			continue
		}
		if cm, err := is.pull.reviewComment(c.id("comment_id")); err == nil {
			return c.react(&cm.Reactions)
		}
	}
	return nil, errNotFound
}

// place is the code that a thread was started on.
type place struct {
	commit, hunk string
	lines        []string
	// start is where head has those lines, or zero if it does not.
	head  string
	start int
}

func (r *Repo) fileLines(commit, path string) []string {
	text, _ := r.rawGit("", "show", commit+":"+path) // a missing file has no lines
	return slices.Collect(strings.Lines(text))
}

// newPlace gives every line of the hunk as added, as GitHub does for a new file.
func (r *Repo) newPlace(p *pull, cm *ReviewComment) *place {
	at := &place{commit: p.headSHA, head: p.headSHA, start: cmp.Or(cm.StartLine, cm.Line)}
	if lines := r.fileLines(p.headSHA, cm.Path); cm.Line > 0 && cm.Line <= len(lines) {
		at.lines = lines[at.start-1 : cm.Line]
		at.hunk = fmt.Sprintf("@@ -0,0 +1,%d @@\n+", len(lines)) + strings.TrimSuffix(strings.Join(lines[:cm.Line], "+"), "\n")
	}
	return at
}

// placeJSON has no Line once the lines have changed, which makes the thread outdated.
type placeJSON struct {
	StartLine         *int    `json:"start_line"`
	Line              *int    `json:"line"`
	OriginalStartLine *int    `json:"original_start_line"`
	OriginalLine      int     `json:"original_line"`
	OriginalCommitID  string  `json:"original_commit_id"`
	StartSide         *string `json:"start_side"`
	Side              string  `json:"side"`
	SubjectType       string  `json:"subject_type"`
	DiffHunk          string  `json:"diff_hunk"`
}

func (r *Repo) placeJSON(p *pull, cm *ReviewComment) placeJSON {
	at := cm.place
	out := placeJSON{
		OriginalStartLine: orNull(cm.StartLine), OriginalLine: cm.Line, OriginalCommitID: at.commit, Side: "RIGHT", SubjectType: "line", DiffHunk: at.hunk,
	}
	if cm.Line == 0 {
		out.SubjectType, out.Line, out.OriginalLine = "file", new(1), 1
		return out
	}
	if at.head != p.headSHA {
		at.head, at.start = p.headSHA, 0
		for i, lines := 0, r.fileLines(p.headSHA, cm.Path); at.start == 0 && i+len(at.lines) <= len(lines); i++ {
			if slices.Equal(lines[i:i+len(at.lines)], at.lines) {
				at.start = i + 1
			}
		}
	}
	if at.start > 0 {
		out.Line = new(at.start + cm.Line - cmp.Or(cm.StartLine, cm.Line))
	}
	if cm.StartLine > 0 {
		out.StartLine, out.StartSide = orNull(at.start), new("RIGHT")
	}
	return out
}
