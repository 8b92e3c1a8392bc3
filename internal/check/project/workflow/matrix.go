package workflow

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rhysd/actionlint"
)

// maxCombinations is GitHub's own limit on the jobs of one matrix.
const maxCombinations = 256

// combination is the values that a matrix gives one job.
type combination map[string]value

// combinations returns the jobs of a strategy's matrix, and one empty combination when there is no matrix.
func (c contexts) combinations(strategy *actionlint.Strategy) []combination {
	if strategy == nil || strategy.Matrix == nil {
		return []combination{{}}
	}
	m := strategy.Matrix
	all := slices.DeleteFunc(c.product(m), func(job combination) bool {
		return slices.ContainsFunc(c.listed(m.Exclude), func(excluded combination) bool { return job.agrees(excluded, m, true) })
	})
	original := len(all)
	for _, extra := range c.listed(m.Include) {
		merged := false
		for _, job := range all[:original] {
			if job.agrees(extra, m, false) {
				maps.Copy(job, extra)
				merged = true
			}
		}
		if !merged && len(all) < maxCombinations {
			all = append(all, extra)
		}
	}
	return all
}

func (c contexts) product(m *actionlint.Matrix) []combination {
	if len(m.Rows) == 0 {
		return nil
	}
	all := []combination{{}}
	for _, name := range slices.Sorted(maps.Keys(m.Rows)) {
		row := m.Rows[name]
		values := c.raw(&actionlint.RawYAMLArray{Elems: row.Values}).items
		if row.Expression != nil {
			if values = c.resolve(row.Expression.Value).items; values == nil {
				values = []value{unknown}
			}
		}
		var next []combination
		for _, job := range all {
			for _, v := range values[:min(len(values), maxCombinations-len(next))] {
				longer := maps.Clone(job)
				longer[name] = v
				next = append(next, longer)
			}
		}
		all = next
	}
	return all
}

func (c contexts) listed(list *actionlint.MatrixCombinations) (all []combination) {
	if list == nil {
		return nil
	}
	for _, entry := range list.Combinations[:min(len(list.Combinations), maxCombinations)] {
		job := combination{}
		for name, assign := range entry.Assigns {
			job[name] = c.raw(assign.Value)
		}
		if len(job) > 0 {
			all = append(all, job)
		}
	}
	return all
}

// agrees reports whether a job has another's values: all of them, or only those that are rows of the matrix.
func (job combination) agrees(other combination, m *actionlint.Matrix, all bool) bool {
	for name, v := range other {
		if (all || m.Rows[name] != nil) && !job[name].holds(v) {
			return false
		}
	}
	return true
}

func (v value) holds(part value) bool {
	for name, inner := range part.fields {
		if !v.fields[name].holds(inner) {
			return false
		}
	}
	return v.text == part.text
}

func (c contexts) raw(node actionlint.RawYAMLValue) (v value) {
	switch n := node.(type) {
	case *actionlint.RawYAMLString:
		return c.resolve(n.Value)
	case *actionlint.RawYAMLArray:
		for _, element := range n.Elems {
			v.items = append(v.items, c.raw(element))
		}
	case *actionlint.RawYAMLObject:
		v.fields = map[string]value{}
		for name, property := range n.Props {
			v.fields[name] = c.raw(property)
		}
	}
	return v
}

func fromJSON(source string) value {
	decoder := json.NewDecoder(strings.NewReader(source))
	decoder.UseNumber()
	var decoded any
	if decoder.Decode(&decoded) != nil {
		return unknown
	}
	return fromDecoded(decoded)
}

func fromDecoded(decoded any) (v value) {
	switch d := decoded.(type) {
	case nil:
	case []any:
		v.items = []value{}
		for _, item := range d {
			v.items = append(v.items, fromDecoded(item))
		}
	case map[string]any:
		v.fields = map[string]value{}
		for name, field := range d {
			v.fields[strings.ToLower(name)] = fromDecoded(field)
		}
	default:
		v.text = fmt.Sprint(d)
	}
	return v
}
