package config

import (
	"math"
	"slices"
	"strings"
	"time"
)

const (
	maxSeconds = 7 * 24 * 60 * 60
	maxDollars = 1_000_000
)

// rule is how one JSON value is read, together with the schema that says the same to an editor.
type rule struct {
	// wants completes "must be ...".
	wants  string
	kinds  []kind
	schema schema
	// store is given only values of those kinds.
	store func(value)
}

func (r rule) accepts(v value) bool { return slices.Contains(r.kinds, v.kind()) }

func (r rule) read(v value) {
	if !r.accepts(v) {
		v.reject(r.wants)
		return
	}
	r.store(v)
}

// then returns a rule that also calls after, once the value is stored.
func (r rule) then(after func(value)) rule {
	store := r.store
	r.store = func(v value) {
		store(v)
		after(v)
	}
	return r
}

// filled returns a string rule that refuses a blank.
func (r rule) filled() rule {
	store := r.store
	r.schema.Pattern = `\S`
	r.store = func(v value) {
		if strings.TrimSpace(v.text()) == "" {
			v.fail("is empty; fill it in or remove it")
			return
		}
		store(v)
	}
	return r
}

// check returns a string in its canonical form, or an error that completes "KEY ...".
type check func(string) (string, error)

func text(dst *string, checks ...check) rule {
	r := rule{wants: "a string in double quotes", kinds: []kind{kindString}, schema: schema{Type: "string"}}
	if *dst != "" {
		r.schema.Default = *dst
	}
	r.store = func(v value) {
		s := v.text()
		for _, check := range append([]check{checkNUL}, checks...) {
			var err error
			if s, err = check(s); err != nil {
				v.fail("%v", err)
				return
			}
		}
		*dst = s
	}
	return r
}

// scalar reads a string, or a number or boolean as it is written.
func scalar(dst *string) rule {
	literal := func(name string, k kind) rule {
		return rule{wants: "a " + name, kinds: []kind{k}, schema: schema{Type: name}, store: func(v value) { *dst = v.literal() }}
	}
	return either(text(dst), literal("number", kindNumber), literal("boolean", kindBool))
}

func choice[T ~string](dst *T, options ...T) rule {
	names := make([]string, len(options))
	for i, option := range options {
		names[i] = string(option)
	}
	r := rule{
		wants:  `one of "` + strings.Join(names, `", "`) + `"`,
		kinds:  []kind{kindString},
		schema: schema{Type: "string", Enum: names},
	}
	if *dst != "" {
		r.schema.Default = *dst
	}
	r.store = func(v value) {
		i := slices.Index(names, strings.ToLower(strings.TrimSpace(v.text())))
		if i < 0 {
			v.reject(r.wants)
			return
		}
		*dst = options[i]
	}
	return r
}

func boolean(dst *bool) rule {
	return rule{
		wants:  "true or false, without quotes",
		kinds:  []kind{kindBool},
		schema: schema{Type: "boolean", Default: *dst},
		store:  func(v value) { *dst = v.literal() == "true" },
	}
}

func integer(dst *int, least, most float64) rule {
	s := schema{Type: "integer", Minimum: &least, Maximum: &most, Default: *dst}
	return number("a whole number", s, func(n float64) { *dst = int(n) })
}

// iterations shows the default of a small run, and leaves the limit unset.
func iterations(dst *Limits) rule {
	r := integer(&dst.MaxIterations, 1, 100_000)
	r.schema.Default = dst.Iterations(0)
	return r
}

func seconds(dst *time.Duration, least float64) rule {
	s := schema{Type: "number", Minimum: &least, Maximum: new(float64(maxSeconds)), Default: dst.Seconds()}
	return number("a number of seconds", s, func(n float64) { *dst = time.Duration(n * float64(time.Second)) })
}

func dollars(dst *float64) rule {
	s := schema{Type: "number", Minimum: new(0.0001), Maximum: new(float64(maxDollars))}
	return number("a number of US dollars", s, func(n float64) { *dst = n })
}

func number(noun string, s schema, set func(float64)) rule {
	r := rule{wants: noun + " from " + decimal(*s.Minimum) + " to " + decimal(*s.Maximum), kinds: []kind{kindNumber}, schema: s}
	r.store = func(v value) {
		n := v.number()
		if n < *s.Minimum || n > *s.Maximum || s.Type == "integer" && n != math.Trunc(n) {
			v.reject(r.wants)
			return
		}
		set(n)
	}
	return r
}
