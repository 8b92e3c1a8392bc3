package record

import (
	"slices"
	"time"

	"ralph/internal/prd"
)

// maxThreadOutages is how often in a row the threads of an ended run wait by themselves, as for a usage limit.
const maxThreadOutages = 50

// Discussion holds threads until they have their reply or become a story. It leaves the run's phase as it is.
type Discussion struct {
	// Waiting need a session, or are in one. Settled only need their reply posted.
	Waiting []Thread `json:"waiting,omitempty"`
	Settled []Thread `json:"settled,omitempty"`
	// HeardAt is when the newest of Waiting came.
	HeardAt time.Time `json:"heard_at,omitzero"`
	// Halt is why a run that has ended cannot take its threads up.
	Halt *Halt `json:"halt,omitempty"`
	// LastBug is the number of the last BUG id that was set aside for threads, whether or not a story has it.
	LastBug int `json:"last_bug,omitempty"`
}

// Hear adds a thread, in place of any that waits on the same topic. One that already has its reply needs no session.
func (d *Discussion) Hear(t Thread, now time.Time) {
	if t.Answered {
		return
	}
	if t.Reply.Outcome != "" {
		d.Settled = append(d.Settled, t)
		return
	}
	d.Waiting, d.HeardAt = append(slices.DeleteFunc(d.Waiting, t.SameTopic), t), now
	if !t.Topic.FromBot && d.Halt != nil && d.Halt.Until.IsZero() {
		d.Release()
	}
}

// Release lets the waiting threads be tried again.
func (d *Discussion) Release() { d.Halt = nil }

// Posted forgets settled threads whose replies are on GitHub.
func (d *Discussion) Posted(threads []Thread) {
	d.Settled = slices.DeleteFunc(d.Settled, func(t Thread) bool { return slices.ContainsFunc(threads, t.is) })
}

// Tell notes that threads know why they wait.
func (d *Discussion) Tell(threads []Thread) {
	for i, t := range d.Waiting {
		d.Waiting[i].Told = t.Told || slices.ContainsFunc(threads, t.is)
	}
}

func (t Thread) is(other Thread) bool { return t.SameTopic(other) && t.Comment == other.Comment }

// take removes threads from those that wait. One that has had more said in it since stays, for those words.
func (d *Discussion) take(threads []Thread) {
	d.Waiting = slices.DeleteFunc(d.Waiting, func(t Thread) bool { return slices.ContainsFunc(threads, t.is) })
	for i, t := range d.Waiting {
		if at := slices.IndexFunc(threads, t.SameTopic); at >= 0 {
			topic := *t.Topic
			topic.Posts = slices.Clone(topic.Posts)
			for j, p := range topic.Posts {
				topic.Posts[j].New = p.New && p.ID > threads[at].Comment
			}
			d.Waiting[i].Topic = &topic
		}
	}
}

// ThreadsHalt returns why no session may take threads up, or nil. A run that only waits for a person can still answer.
func (r *Record) ThreadsHalt() *Halt {
	switch {
	case r.Phase() == Running:
		return nil
	case r.State.Halt != nil && !r.State.HaltedFor(HaltBlocked, HaltUnconfirmed, HaltChecks):
		return r.State.Halt
	default:
		return r.State.Discussion.Halt
	}
}

// Answering reports whether a run that has ended needs a worker for its threads, now or when their halt is over.
func (r *Record) Answering() bool {
	h := r.ThreadsHalt()
	return len(r.State.Discussion.Waiting) > 0 && (r.Phase() == Done || r.Phase() == Blocked) && (h == nil || !h.Until.IsZero())
}

// ThreadsAreNext reports whether a run in progress should take its threads up before its next story.
func (r *Record) ThreadsAreNext() bool {
	if len(r.State.Discussion.Waiting) == 0 {
		return false
	}
	next := r.Next()
	return next == "" || r.Kind(next).Rank == rankPlanned
}

// HaltWork halts a run that is going on. In one that has ended, it halts only the work on its threads.
func (r *Record) HaltWork(h *Halt) {
	switch {
	case r.Phase() == Running:
		r.State.HaltWith(h)
	case r.Answering():
		held := *h
		if !held.Until.IsZero() {
			if r.State.Health.CountOutage(); r.State.Health.Outages >= maxThreadOutages {
				held.Until = time.Time{}
			}
		}
		r.State.Discussion.Halt = &held
	}
}

// ExpectChange makes a run that is finished, or that only waits for a person, go on. A stop still takes a retry.
func (r *Record) ExpectChange() {
	if r.State.HaltedFor(HaltBlocked, HaltUnconfirmed, HaltChecks) {
		r.State.Resume()
	}
	r.State.Unfinish()
}

// BeginRound counts a round if bots have said something new, and sets a BUG id aside for the threads that are taken next.
func (r *Record) BeginRound() (id string) {
	d, counts := &r.State.Discussion, false
	for i, t := range d.Waiting {
		if t.Topic.FromBot && !t.Counted {
			d.Waiting[i].Counted, counts = true, true
		}
	}
	if counts {
		r.State.Allowance.BotRounds++
	}
	d.Release()
	d.LastBug = highestNumber(r, bugPrefix) + 1
	return storyID(bugPrefix, d.LastBug)
}

// Settle gives waiting threads the replies that they carry. It also shows that the worker and the provider are working.
func (r *Record) Settle(threads ...Thread) {
	r.State.Discussion.take(threads)
	r.State.Discussion.Settled = append(r.State.Discussion.Settled, threads...)
	r.State.Health.Crashes, r.State.Health.Outages = 0, 0
}

// AddFeedback makes a story, with an id from BeginRound, of the waiting threads in state. If work on them was halted
// meanwhile, the run is.
func (r *Record) AddFeedback(story prd.Story, state Story) {
	halted := r.ThreadsHalt()
	r.State.Discussion.take(state.Threads)
	r.State.Discussion.Release()
	r.ExpectChange()
	r.State.HaltWith(halted)
	insertStory(r, story, state)
}

// DropSuggestions takes out a story of suggestions that failed. Several are tried again one by one, and a single one
// gets the reply.
func (r *Record) DropSuggestions(id string, reply Reply) {
	d, threads := &r.State.Discussion, r.Story(id).Threads
	for _, t := range threads {
		t.Criterion, t.Reply, t.Alone = 0, Reply{}, true
		if len(threads) == 1 || slices.ContainsFunc(d.Waiting, t.SameTopic) {
			t.Reply = reply
			d.Settled = append(d.Settled, t)
		} else {
			d.Waiting = append(d.Waiting, t)
		}
	}
	r.PRD.Stories = slices.DeleteFunc(r.PRD.Stories, func(s prd.Story) bool { return s.ID == id })
	delete(r.State.Stories, id)
}

// Reword replaces what a session said to one of the story's threads, counted from 0.
func (s *Story) Reword(thread int, text string) {
	if thread < len(s.Threads) {
		s.Threads[thread].Reply.Text = text
	}
}
