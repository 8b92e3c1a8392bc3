package config

import (
	"regexp"
	"slices"
	"strings"
)

// field is a known key of an object.
type field struct {
	name   string
	rule   rule
	needed bool
}

func key(name, description string, r rule) field {
	r.schema.Description = description
	return field{name: name, rule: r}
}

func (f field) required() field {
	f.needed = true
	return f
}

// fold makes max_attempts, Max_Attempts and maxAttempts the same key.
func fold(name string) string { return separators.Replace(strings.ToLower(name)) }

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

// object reads known keys. A key that is null counts as left out.
func object(fields ...field) rule {
	s := schema{Type: "object", Properties: map[string]schema{}, AdditionalProperties: false}
	for _, f := range fields {
		s.Properties[f.name] = f.rule.schema
		if f.needed {
			s.Required = append(s.Required, f.name)
		}
	}
	example := fields[0].name
	if example == "$schema" {
		example = fields[1].name
	}
	r := rule{wants: `an object such as {"` + example + `": ...}`, kinds: []kind{kindObject}, schema: s}
	r.store = func(v value) {
		seen := make([]bool, len(fields))
		for _, m := range v.members() {
			i := slices.IndexFunc(fields, func(f field) bool { return fold(f.name) == fold(m.name) })
			switch {
			case i < 0:
				m.key.warn(func() string { return "is not a known key and is ignored; " + suggest(m.name, s) })
			case m.value.kind() == kindNull:
			case seen[i]:
				m.key.fail("is set twice; remove one")
			default:
				seen[i] = true
				fields[i].rule.read(m.value)
			}
		}
		for i, f := range fields {
			if f.needed && !seen[i] {
				v.fail(`has no %q; add it`, f.name)
			}
		}
	}
	return r
}

// naming is what the names in an object of the user's own entries look like.
type naming struct {
	pattern         *regexp.Regexp
	advice, example string
	// identity, if set, maps the names that would clash to one string.
	identity func(string) string
}

// named reads an object of the user's own entries, in file order. It leaves *dst non-nil.
// The entries that it read from an earlier file follow, but for those that are named again. An empty object drops them.
func named[T any](n naming, dst *[]T, entry func(name string, dst *T) rule) rule {
	var identities []string
	return rule{
		wants: "an object of named entries such as " + n.example,
		kinds: []kind{kindObject},
		schema: schema{
			Type:                 "object",
			PropertyNames:        &schema{Pattern: n.pattern.String()},
			AdditionalProperties: entry("", new(T)).schema,
		},
		store: func(v value) {
			earlier, earlierIdentities := *dst, identities
			*dst, identities = []T{}, nil
			seen := map[string]bool{}
			for _, m := range v.members() {
				identity := m.name
				if n.identity != nil {
					identity = n.identity(m.name)
				}
				switch {
				case !n.pattern.MatchString(m.name):
					m.key.fail("is not a valid name; %s", n.advice)
				case seen[identity]:
					m.key.fail("is named twice; rename or remove one")
				default:
					seen[identity] = true
					var item T
					entry(m.name, &item).read(m.value)
					*dst, identities = append(*dst, item), append(identities, identity)
				}
			}
			for i, identity := range earlierIdentities {
				if len(seen) > 0 && !seen[identity] {
					*dst, identities = append(*dst, earlier[i]), append(identities, identity)
				}
			}
		},
	}
}

// oneOrMore reads a list, or one item in place of it. It leaves *dst non-nil.
func oneOrMore[T any](dst *[]T, item func(dst *T) rule) rule {
	read := func(values ...value) {
		*dst = make([]T, len(values))
		for i, v := range values {
			item(&(*dst)[i]).read(v)
		}
	}
	one := item(new(T))
	one.store = func(v value) { read(v) }
	return either(one, rule{
		wants:  "a list of them",
		kinds:  []kind{kindArray},
		schema: schema{Type: "array", Items: &one.schema},
		store:  func(v value) { read(v.elements()...) },
	})
}

// list reads one string or several, and drops the blank ones.
func list(dst *[]string, checks ...check) rule {
	return oneOrMore(dst, func(s *string) rule { return text(s, checks...) }).then(func(value) {
		*dst = slices.DeleteFunc(*dst, func(s string) bool { return strings.TrimSpace(s) == "" })
	})
}

// either reads a value by the first rule that takes its kind.
func either(rules ...rule) rule {
	var r rule
	var wants []string
	for _, option := range rules {
		wants = append(wants, option.wants)
		r.kinds = append(r.kinds, option.kinds...)
		r.schema.AnyOf = append(r.schema.AnyOf, option.schema)
	}
	r.wants = strings.Join(wants, ", or ")
	r.store = func(v value) {
		rules[slices.IndexFunc(rules, func(option rule) bool { return option.accepts(v) })].store(v)
	}
	return r
}
