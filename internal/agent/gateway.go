package agent

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/anthropics/anthropic-sdk-go"
	"golang.org/x/net/http/httpguts"
)

// customHeadersVar holds one "Name: value" a line, for every request to Anthropic's models.
const customHeadersVar = "ANTHROPIC_CUSTOM_HEADERS"

// customHeaders reads customHeadersVar. Its error does not repeat a line, which may hold a secret.
func (e variables) customHeaders() (http.Header, error) {
	header := http.Header{}
	for i, line := range strings.Split(e.get(customHeadersVar), "\n") {
		name, value, ok := strings.Cut(line, ":")
		name, value = strings.TrimSpace(name), strings.TrimSpace(value)
		switch {
		case !ok && name == "":
		case !ok || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value):
			return header, &StartError{fmt.Sprintf("line %d of %s is not a header: write Name: value, one on each line", i+1, customHeadersVar)}
		default:
			header.Set(name, value)
		}
	}
	return header, nil
}

// secretHeader tells a gateway's key from a label such as a team's name, which is ordinary text in a repository.
var secretHeader = regexp.MustCompile(`(?i)auth|key|token|secret|passw|credential|cookie|signature`)

func (e variables) headerSecrets() (values []string) {
	header, _ := e.customHeaders() // The first session reports that.
	for name := range header {
		if value := header.Get(name); secretHeader.MatchString(name) {
			values = append(values, strings.TrimPrefix(strings.TrimPrefix(value, "Bearer "), "Basic "))
		}
	}
	return values
}

// offerPlainHeaders gives a session that has no proxy the custom headers that are no secret.
func (l *launch) offerPlainHeaders() {
	header, err := variables(l.host.Environ).customHeaders()
	l.check(err)
	var lines []string
	for name := range header {
		if !secretHeader.MatchString(name) {
			lines = append(lines, name+": "+header.Get(name))
		}
	}
	l.offer(customHeadersVar, strings.Join(lines, "\n"))
}

// modelSetting matches the variables with which Claude Code's models are chosen, and fitted to a gateway or a cloud.
var modelSetting = regexp.MustCompile(`^(ANTHROPIC_(MODEL|SMALL_FAST_MODEL|DEFAULT_(\w+_)?MODEL\w*|BETAS|BEDROCK_(REGION_PREFIX|SERVICE_TIER))|` +
	`CLAUDE_CODE_(SUBAGENT_MODEL\w*|MAX_OUTPUT_TOKENS|EFFORT_LEVEL|DISABLE_EXPERIMENTAL_BETAS)|MAX_THINKING_TOKENS|DISABLE_PROMPT_CACHING\w*)$`)

func (l *launch) inheritModelSettings() {
	for _, entry := range l.host.Environ {
		if name, _, _ := strings.Cut(entry, "="); modelSetting.MatchString(name) {
			l.inherit(name)
		}
	}
}

// familyModels are what API mode takes a family's name for, unless its default-model variable says otherwise.
var familyModels = map[string]string{
	"sonnet": apiDefaultModel, "opus": anthropic.ModelClaudeOpus5_5, "haiku": anthropic.ModelClaudeHaiku5_5, "fable": anthropic.ModelClaudeFable5_1,
}

// contextMarker asks Claude Code for a larger context window, and is no part of a model's name.
var contextMarker = regexp.MustCompile(`\[\w+\]$`)

// apiModel chooses API mode's model as Claude Code does, given the one that the story or ralph.json names.
func (e variables) apiModel(named string) string {
	model := contextMarker.ReplaceAllString(cmp.Or(named, e.get("ANTHROPIC_MODEL"), "sonnet"), "")
	if builtIn, ok := familyModels[strings.ToLower(model)]; ok {
		model = cmp.Or(e.get("ANTHROPIC_DEFAULT_"+strings.ToUpper(model)+"_MODEL"), builtIn)
	}
	return contextMarker.ReplaceAllString(model, "")
}
