package modelproxy

import (
	"encoding/json"
	"slices"
)

// Tokens are counts that do not overlap: Input excludes what was read from the cache or written to it.
type Tokens struct {
	Input, Output, CacheRead, CacheWrite int64
	// HourWrite was written to the cache for an hour, which costs more.
	HourWrite int64
}

// Prompt is the size of all that the model was sent.
func (t Tokens) Prompt() int64 { return t.Input + t.CacheRead + t.CacheWrite + t.HourWrite }

// Plus returns the sum of each count.
func (t Tokens) Plus(o Tokens) Tokens {
	return Tokens{t.Input + o.Input, t.Output + o.Output, t.CacheRead + o.CacheRead, t.CacheWrite + o.CacheWrite, t.HourWrite + o.HourWrite}
}

// Beyond returns by how much each count exceeds that of o.
func (t Tokens) Beyond(o Tokens) Tokens {
	return Tokens{
		max(t.Input-o.Input, 0), max(t.Output-o.Output, 0), max(t.CacheRead-o.CacheRead, 0),
		max(t.CacheWrite-o.CacheWrite, 0), max(t.HourWrite-o.HourWrite, 0),
	}
}

// usage is a reply's usage, in every provider's spelling.
type usage struct {
	Input  int64 `json:"input_tokens"`
	Output int64 `json:"output_tokens"`

	// Anthropic counts these beside the input.
	CacheRead  int64 `json:"cache_read_input_tokens"`
	CacheWrite int64 `json:"cache_creation_input_tokens"`
	Creation   struct {
		Hour int64 `json:"ephemeral_1h_input_tokens"`
	} `json:"cache_creation"`

	openAIUsage
	googleUsage
}

type openAIUsage struct {
	Prompt        int64       `json:"prompt_tokens"`
	Completion    int64       `json:"completion_tokens"`
	Total         int64       `json:"total_tokens"`
	InputDetails  inputDetail `json:"input_tokens_details"`
	PromptDetails inputDetail `json:"prompt_tokens_details"`
}

// inputDetail counts parts of the input.
type inputDetail struct {
	Cached  int64 `json:"cached_tokens"`
	Written int64 `json:"cache_write_tokens"`
}

type googleUsage struct {
	PromptCount int64 `json:"promptTokenCount"`
	ToolCount   int64 `json:"toolUsePromptTokenCount"`
	CachedCount int64 `json:"cachedContentTokenCount"`
	Candidates  int64 `json:"candidatesTokenCount"`
	Thoughts    int64 `json:"thoughtsTokenCount"`
}

func (u usage) tokens() Tokens {
	cached := max(u.InputDetails.Cached, u.PromptDetails.Cached, u.CachedCount)
	written := max(u.InputDetails.Written, u.PromptDetails.Written)
	return Tokens{
		Input:      max(u.Input, u.Prompt, u.PromptCount+u.ToolCount) - cached - written,
		Output:     max(u.Output, u.Completion, u.Candidates+u.Thoughts),
		CacheRead:  max(u.CacheRead, cached),
		CacheWrite: max(u.CacheWrite-u.Creation.Hour, written),
		HourWrite:  u.Creation.Hour,
	}.Beyond(Tokens{})
}

const (
	maxKey, maxUsage = 32, 16 << 10
	// usageDepth is how many objects may enclose a reply's usage. Anything deeper is the model's own JSON.
	usageDepth    = 2
	bytesPerToken = 4
	// maxEstimatedInput keeps the images in a request from counting as text without limit.
	maxEstimatedInput = 400_000
)

// textKeys hold what the model wrote.
var textKeys = []string{"text", "delta", "thinking", "partial_json", "content", "arguments"}

// A usageScanner finds the usage in a reply of any length, whether that is JSON or events of JSON, in constant memory.
type usageScanner struct {
	reply        Reply
	requestBytes int
	// frames is set for a reply whose events come in binary frames.
	frames *frameReader

	at position
	// found is the usage object that is being read, and foundDepth the number of objects around it.
	found      []byte
	foundDepth int

	usage usage
	// total is what the reply has been told.
	total Tokens
	// textBytes measures the output, for a reply whose final usage never comes.
	textBytes int
	final     bool
}

// position is where a scanner is in the JSON.
type position struct {
	depth             int
	inString, escaped bool
	// word is the start of the latest string, and key the name of the value that comes next.
	word []byte
	key  string
	// inText is set in the value of one of textKeys.
	inText bool
}

func (s *usageScanner) scan(data []byte) {
	if s.frames != nil {
		data = s.frames.events(data)
	}
	for _, c := range data {
		if s.found != nil && len(s.found) < maxUsage {
			s.found = append(s.found, c)
		}
		if s.at.inString {
			s.stringByte(c)
		} else {
			s.syntaxByte(c)
		}
	}
}

func (s *usageScanner) stringByte(c byte) {
	at := &s.at
	switch {
	case c == '\n', c == '"' && !at.escaped: // Only a comment between events can leave a quote open.
		at.inString = false
	case at.inText:
		s.textBytes++
	case len(at.word) < maxKey:
		at.word = append(at.word, c)
	}
	at.escaped = c == '\\' && !at.escaped
}

func (s *usageScanner) syntaxByte(c byte) {
	at := &s.at
	switch c {
	case '"':
		at.inString, at.inText, at.word, at.key = true, slices.Contains(textKeys, at.key), at.word[:0], ""
	case ':':
		at.key, at.word = string(at.word), at.word[:0]
	case ',':
		at.key = ""
	case '{':
		if (at.key == "usage" || at.key == "usageMetadata") && at.depth <= usageDepth && s.found == nil {
			s.found, s.foundDepth = []byte{c}, at.depth
		}
		at.depth, at.key = at.depth+1, ""
	case '}':
		if at.depth, at.key = max(at.depth-1, 0), ""; s.found != nil && at.depth == s.foundDepth {
			s.take()
		}
	}
}

// take reads a usage object over the earlier ones, since each repeats only the counts that have grown.
func (s *usageScanner) take() {
	_ = json.Unmarshal(s.found, &s.usage) // A field of another type is left as it was.
	// Only the first event of Anthropic's stream has usage that is neither at the top nor a total.
	s.found, s.final = nil, s.final || s.foundDepth == 1 || s.usage.Total > 0
	// Google says only in its last chunk how much of the input came from the cache.
	if s.usage.googleUsage == (googleUsage{}) {
		s.tell(s.usage.tokens(), false)
	}
}

func (s *usageScanner) tell(t Tokens, estimated bool) {
	if more := t.Beyond(s.total); more != (Tokens{}) {
		s.total = s.total.Plus(more)
		s.reply.Used(s.total, estimated)
	}
}

// finish estimates what a reply used if it was cut short before saying so.
func (s *usageScanner) finish(broken bool) {
	s.tell(s.usage.tokens(), false)
	if s.final || !broken && s.total == (Tokens{}) {
		return
	}
	estimate := Tokens{Output: int64(s.textBytes / bytesPerToken)}
	if s.total.Prompt() == 0 {
		estimate.Input = min(int64(s.requestBytes/bytesPerToken), maxEstimatedInput)
	}
	s.tell(estimate, true)
}
