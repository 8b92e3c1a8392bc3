package agent

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"ralph/internal/agent/modelproxy"
)

// Price is in US dollars per million tokens.
type Price struct {
	Input, Output, CacheRead, CacheWrite float64
}

// Prices is the operator's table. A key is a model, a prefix of one followed by "*", or an agent's name.
type Prices map[string]Price

// listPrices are Anthropic's, and the ones by which Claude Code 2.1.358 works out a session's cost.
var listPrices = Prices{
	"claude-fable-5":    {10, 50, 1, 12.5},
	"claude-fable-5-1":  {10, 50, 0.25, 12.5},
	"claude-haiku-4-5":  {1, 5, 0.1, 1.25},
	"claude-haiku-5-5":  {0.1, 0.5, 0.01, 0.125},
	"claude-mythos-5":   {10, 50, 1, 12.5},
	"claude-mythos-5-1": {10, 50, 0.25, 12.5},
	"claude-opus-4-5":   {5, 25, 0.5, 6.25},
	"claude-opus-4-6":   {5, 25, 0.5, 6.25},
	"claude-opus-4-7":   {5, 25, 0.5, 6.25},
	"claude-opus-4-8":   {5, 25, 0.5, 6.25},
	"claude-opus-5":     {5, 25, 0.5, 6.25},
	"claude-opus-5-5":   {4, 20, 0.2, 5},
	"claude-opus-5-6":   {4, 20, 0.2, 5},
	"claude-sonnet-4-5": {3, 15, 0.3, 3.75},
	"claude-sonnet-4-6": {3, 15, 0.3, 3.75},
	"claude-sonnet-5":   {2, 10, 0.2, 2.5},
	"claude-sonnet-5-5": {2, 10, 0.1, 2.5},
	"claude-sonnet-5-6": {2, 10, 0.1, 2.5},
}

// retiredPrices are those of models that Anthropic has withdrawn, which a cloud or a gateway may still serve.
var retiredPrices = Prices{
	"claude-mythos-preview": {25, 125, 2.5, 31.25},
	"claude-opus-4":         {15, 75, 1.5, 18.75},
	"claude-opus-4-1":       {15, 75, 1.5, 18.75},
	"claude-sonnet-4":       {3, 15, 0.3, 3.75},
}

// longPrompts are the list prices that replace a model's own for a reply to a prompt of more than so many tokens.
var longPrompts = map[string]struct {
	above int64
	price Price
}{
	"claude-haiku-5-5": {100_000, Price{0.5, 2.5, 0.05, 0.625}},
}

const maxPrice = 1e6

var spaceInEntry = regexp.MustCompile(`[ \t]*([=/])[ \t]*`)

// ParsePrices reads entries of the form MODEL=INPUT/OUTPUT[/CACHE_READ[/CACHE_WRITE]], separated by commas or
// white space. A cache price that is left out equals the input price.
func ParsePrices(text string) (Prices, error) {
	prices := Prices{}
	text = spaceInEntry.ReplaceAllString(strings.TrimPrefix(text, "\ufeff"), "$1")
	for entry := range strings.FieldsSeq(strings.NewReplacer(",", " ", ";", " ").Replace(text)) {
		model, figures, _ := strings.Cut(strings.ToLower(entry), "=")
		price, ok := parsePrice(figures)
		if !ok || model == "" || strings.Contains(strings.TrimSuffix(model, "*"), "*") {
			return nil, fmt.Errorf("RALPH_PRICES has %q: write MODEL=INPUT/OUTPUT[/CACHE_READ[/CACHE_WRITE]] in dollars per million tokens, such as my-model=1.25/10", entry)
		}
		if _, twice := prices[model]; twice {
			return nil, fmt.Errorf("RALPH_PRICES names %q twice: keep one entry", model)
		}
		prices[model] = price
	}
	return prices, nil
}

func parsePrice(text string) (Price, bool) {
	parts := strings.Split(text, "/")
	if len(parts) < 2 || len(parts) > 4 {
		return Price{}, false
	}
	var n [4]float64
	for i := range n {
		if i >= len(parts) {
			n[i] = n[0]
			continue
		}
		v, err := strconv.ParseFloat(strings.TrimPrefix(parts[i], "$"), 64)
		if inRange := v >= 0 && v <= maxPrice; err != nil || !inRange {
			return Price{}, false
		}
		n[i] = v
	}
	return Price{n[0], n[1], n[2], n[3]}, true
}

var (
	// modelSuffix is a release date or a context-window marker, which does not change the list price.
	modelSuffix = regexp.MustCompile(`([-@]\d{8}|-\d{4}-\d\d-\d\d)?(-v\d(:\d)?)?(\[\w+\])?$`)
	// vendorPrefix is how a cloud, or a CLI with several providers, marks Anthropic's models.
	vendorPrefix = regexp.MustCompile(`^(arn:[\w:-]+/)?([\w-]+[./])?anthropic[./]`)
)

// lookup tries the operator's entries for the model, the list prices, and then the operator's entry for the agent.
// prompt is the size of one request in tokens, or zero if that is not known.
func (p Prices) lookup(agent, model string, prompt int64) (Price, bool) {
	model = strings.ToLower(model)
	bare := vendorPrefix.ReplaceAllString(modelSuffix.ReplaceAllString(model, ""), "")
	for _, key := range []string{model, modelSuffix.ReplaceAllString(model, ""), bare} {
		if price, ok := p[key]; ok {
			return price, true
		}
	}
	for _, name := range []string{model, bare} {
		for n := len(name); n > 0; n-- {
			if price, ok := p[name[:n]+"*"]; ok {
				return price, true
			}
		}
	}
	if long, ok := longPrompts[bare]; ok && prompt > long.above {
		return long.price, true
	}
	for _, table := range []Prices{listPrices, retiredPrices} {
		if price, ok := table[bare]; ok {
			return price, true
		}
	}
	if price, ok := p[agent]; ok {
		return price, true
	}
	price, ok := p["*"]
	return price, ok
}

// dearest has the highest of each rate among the models on sale and the operator's own.
func (p Prices) dearest() (d Price) {
	for _, o := range slices.AppendSeq(slices.Collect(maps.Values(listPrices)), maps.Values(p)) {
		d = Price{max(d.Input, o.Input), max(d.Output, o.Output), max(d.CacheRead, o.CacheRead), max(d.CacheWrite, o.CacheWrite)}
	}
	return d
}

type tokens = modelproxy.Tokens

// of returns what t costs. An hour in the cache costs twice the input price.
func (p Price) of(t tokens) float64 {
	return (float64(t.Input)*p.Input + float64(t.Output)*p.Output + float64(t.CacheRead)*p.CacheRead +
		float64(t.CacheWrite)*p.CacheWrite + float64(t.HourWrite)*max(2*p.Input, p.CacheWrite)) / 1e6
}
