package source

import (
	"slices"
	"strconv"

	"ralph/internal/prd"
	"ralph/internal/text/textfile"
)

// The arrays of ids in a Golems index. planList is the only one in the documentation's shorter index.
const (
	orderList     = "storyOrder"
	pendingList   = "pending"
	blockedList   = "blocked"
	completedList = "completed"
	planList      = "stories"
)

var indexLists = []string{orderList, pendingList, blockedList, completedList, planList}

// maxListedIDs bounds each array; real indexes go on listing finished stories whose files are gone.
const maxListedIDs = 10 * prd.MaxStories

// places holds, for each array, the position of each id in it, from 1.
type places map[string]map[string]int

func (q *queue) checkIndex() error {
	if !q.index.Get(orderList, pendingList, planList).Exists() {
		return refuse(`%s: there is no "storyOrder", "pending" or "stories"; list the stories' ids in one of them`, q.index.name)
	}
	for _, name := range indexLists {
		if list := q.index.Get(name); !list.IsNull() && !list.IsArray() {
			line, column := textfile.Position(q.index.text, list.Offset())
			return refuse(`%s: line %d, column %d: %q must be an array of ids; write ["US-001"]`, q.index.name, line, column, list.Name)
		}
		if len(q.ids(name)) > maxListedIDs {
			return q.tooMany()
		}
	}
	return nil
}

func (q *queue) ids(list string) []string { return prd.References(q.index.Get(list)) }

func (q *queue) lists() places {
	lists := places{}
	for _, name := range indexLists {
		lists[name] = map[string]int{}
		for _, id := range q.ids(name) {
			if lists[name][id] == 0 {
				lists[name][id] = len(lists[name]) + 1
			}
		}
	}
	return lists
}

// enter adds an id to the end of an array that the index has, unless it is there.
func (q *queue) enter(list, id string) {
	if n := q.index.Get(list); n.IsArray() && !slices.Contains(q.ids(list), id) {
		n.Append(textfile.Quote(id))
	}
}

// requeue is enter for a story that comes back to pending, at the place that the stories' order gives it.
func (q *queue) requeue(id string) {
	pending, order := q.ids(pendingList), q.lists()[orderList]
	at := slices.IndexFunc(pending, func(other string) bool { return order[other] > order[id] })
	if order[id] == 0 || at < 0 || slices.Contains(pending, id) {
		q.enter(pendingList, id)
		return
	}
	q.index.Get(pendingList).Insert(at, textfile.Quote(id))
}

func (q *queue) leave(id string, lists ...string) {
	for _, list := range lists {
		q.index.Get(list).DeleteFunc(func(n textfile.Node) bool { return slices.Contains(prd.References(n), id) })
	}
}

// file moves a story to the array for its status.
func (q *queue) file(id string, status prd.Status) {
	switch status {
	case prd.Done:
		q.leave(id, pendingList, blockedList)
		q.enter(completedList, id)
	case prd.Blocked:
		q.leave(id, pendingList, completedList)
		q.enter(blockedList, id)
	case prd.Skipped:
		q.leave(id, pendingList, blockedList, completedList)
	default:
		q.leave(id, blockedList, completedList)
		if !q.index.Get(pendingList).Exists() {
			q.enter(planList, id)
		}
		q.requeue(id)
	}
}

// summarise brings nextStory and the counts up to date, where the index has them.
func (q *queue) summarise() {
	pending := q.ids(pendingList)
	if next := q.index.Get("nextStory"); next.Exists() && len(pending) > 0 {
		next.Replace(textfile.Quote(pending[0]))
	} else if next.Exists() {
		next.Replace("null")
	}
	stats, total := q.index.Get("stats"), len(q.ids(orderList))
	counts := map[string]int{"total": total, pendingList: len(pending), blockedList: len(q.ids(blockedList))}
	counts[completedList] = max(0, total-counts[pendingList]-counts[blockedList])
	if q.index.Get(completedList).IsArray() {
		counts[completedList] = len(q.ids(completedList))
		counts["total"] = max(total, counts[completedList]+counts[pendingList]+counts[blockedList])
	}
	for name, n := range counts {
		if count := stats.Get(name); count.Exists() {
			count.Replace(strconv.Itoa(n))
		}
	}
}
