package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/anthropics/anthropic-sdk-go"
	sdkoption "github.com/anthropics/anthropic-sdk-go/option"

	"ralph/internal/agent/modelproxy"
	"ralph/internal/agent/tools"
	"ralph/internal/proc"
)

const (
	apiName         = "api"
	apiDefaultModel = anthropic.ModelClaudeSonnet5_5
	apiLoginRemedy  = "set a valid ANTHROPIC_API_KEY"
	maxTurns        = 200
	maxOutputTokens = 32000
)

// apiAgent is the built-in agent. It calls Anthropic's API from Ralph's process, and runs its tools in the site.
type apiAgent struct {
	host  Host
	model string
}

func (a apiAgent) Name() string { return apiName }

func (a apiAgent) Provider() string { return anthropicAPI.name }

var apiIdentity = identity{name: apiName, provider: anthropicAPI.name, loginRemedy: apiLoginRemedy}

// key leaves out a subscription's token, which only Claude Code may use.
func (a apiAgent) key() (sdkoption.RequestOption, bool) {
	own := variables(a.host.Environ)
	if key := own.get("ANTHROPIC_API_KEY"); key != "" {
		return sdkoption.WithAPIKey(key), true
	}
	token := own.get("ANTHROPIC_AUTH_TOKEN")
	return sdkoption.WithAuthToken(token), token != ""
}

func (a apiAgent) Check(context.Context, proc.Site) error {
	if _, ok := a.key(); !ok {
		return &AccountError{Provider: a.Provider(), Message: "API mode has no key: " + apiLoginRemedy}
	}
	if _, err := modelproxy.ParseBaseURL(anthropicAPI.baseURL(a.host.Environ)); err != nil {
		return fmt.Errorf("reading %s: %w", anthropicAPI.baseURLVar, err)
	}
	return nil
}

func (a apiAgent) Run(ctx context.Context, s Session) (Result, error) {
	s.Model = cmp.Or(s.Model, a.model, apiDefaultModel)
	if err := checkModel(s.Model); err != nil {
		return Result{}, err
	}
	if err := a.Check(ctx, s.Site); err != nil {
		return Result{}, err
	}
	l, err := a.host.newLaunch(s)
	if err != nil {
		return Result{}, err
	}
	defer l.close()
	if l.err != nil {
		return Result{}, l.err
	}
	transport := variables(a.host.Environ).transport()
	defer transport.CloseIdleConnections()
	c := a.newConversation(l, transport)

	bounded := ctx
	if s.Timeout > 0 {
		var cancel context.CancelFunc
		bounded, cancel = context.WithTimeout(ctx, s.Timeout)
		defer cancel()
	}
	failure, err := c.run(bounded)
	if ctx.Err() == nil && err != nil && bounded.Err() != nil {
		failure, err = fmt.Sprintf("%s timed out after %s", apiName, s.Timeout), nil
	}
	result := Result{Message: a.host.Redactor.String(c.message), Failure: failure, Spend: c.spend(a.host.Prices, apiName)}
	result.OutOfBudget = failure != "" && s.BudgetUSD > 0 && result.Spend.USD >= s.BudgetUSD
	if s.Spent != nil && result.Spend.USD > 0 {
		s.Spent(result.Spend.USD)
	}
	if !c.worked {
		result.Spend.Unpriced = 0 // No model answered, so nothing was charged.
	}
	return result, err
}

func (a apiAgent) newConversation(l *launch, transport http.RoundTripper) *conversation {
	key, _ := a.key()
	client := anthropic.NewClient(
		sdkoption.WithoutEnvironmentDefaults(), sdkoption.WithoutOpenTelemetry(), key,
		sdkoption.WithBaseURL(anthropicAPI.baseURL(a.host.Environ)),
		// The SDK does not retry a stream that breaks, so all retries are made here.
		sdkoption.WithMaxRetries(0),
		sdkoption.WithHTTPClient(&http.Client{
			Transport: transport,
			// A redirect would take the key along.
			CheckRedirect: func(*http.Request, []*http.Request) error { return errRedirect },
		}),
	)
	site := l.Site
	site.Env = slices.Concat(WithoutKeys(site.Env), l.env)
	box := tools.Box{Site: site, Scratch: l.dir.path("."), OpenScratch: l.dir.open, ReadOnly: l.Role.readOnly()}
	return &conversation{
		transcript: a.host.newTranscript(l.Session), launch: l, client: client, box: box,
		request: anthropic.MessageNewParams{
			Model: l.Model, MaxTokens: maxOutputTokens, Tools: box.Definitions(),
			System:   []anthropic.TextBlockParam{{Text: systemPrompt(l.Session), CacheControl: anthropic.NewCacheControlEphemeralParam()}},
			Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock(l.Prompt))},
		},
	}
}

var errRedirect = errors.New("the base URL answered with a redirect, which is not followed")

func systemPrompt(s Session) string {
	var b strings.Builder
	fmt.Fprintf(&b, "You are a software engineer working alone in the repository at %s. Nobody can answer questions. "+
		"Read the code before you draw conclusions about it. The session ends when you reply without calling a tool, "+
		"and that reply is your final message.\n", s.Site.Dir)
	if s.Role.readOnly() {
		b.WriteString("You can read and search files, but not change them or run commands.\n")
	}
	if s.Instructions != "" {
		b.WriteString("\nThe repository's instructions:\n\n" + s.Instructions)
	}
	return b.String()
}

// A conversation is one session of the built-in agent.
type conversation struct {
	*transcript
	launch  *launch
	client  anthropic.Client
	box     tools.Box
	request anthropic.MessageNewParams
}

// run goes on until the model answers without calling a tool, or returns why it could not.
func (c *conversation) run(ctx context.Context) (failure string, err error) {
	for range maxTurns {
		reply, err := c.ask(ctx)
		if err != nil {
			return "", err
		}
		if c.problem != nil {
			if fault := c.problem.fault(apiIdentity, time.Now()); fault != nil {
				return "", fault
			}
			return apiName + " failed: " + oneLine(c.problem.text, maxErrorText), nil
		}
		said, calls := c.hear(reply)
		cutOff := reply.StopReason == anthropic.StopReasonMaxTokens
		switch budget := c.launch.BudgetUSD; {
		case len(calls) == 0 && (reply.StopReason == anthropic.StopReasonEndTurn || reply.StopReason == anthropic.StopReasonStopSequence):
			return "", nil
		case len(calls) == 0:
			return fmt.Sprintf("the model stopped early (%s)", reply.StopReason), nil
		case budget > 0 && c.spend(c.launch.host.Prices, apiName).USD >= budget:
			return fmt.Sprintf("the session used the $%.2f that was left of the budget", budget), nil
		}
		results, err := c.answer(ctx, calls, cutOff)
		if err != nil {
			return "", err
		}
		c.request.Messages = append(c.request.Messages, anthropic.NewAssistantMessage(said...), anthropic.NewUserMessage(results...))
	}
	return fmt.Sprintf("the session reached its limit of %d turns", maxTurns), nil
}

// hear returns the reply as the next request must repeat it, and its tool calls.
func (c *conversation) hear(reply anthropic.Message) (said []anthropic.ContentBlockParamUnion, calls []anthropic.ContentBlockUnion) {
	var text strings.Builder
	for _, block := range reply.Content {
		switch block.Type {
		case "text":
			if text.WriteString(block.Text); strings.TrimSpace(block.Text) != "" {
				said = append(said, anthropic.NewTextBlock(block.Text))
			}
		case "thinking", "redacted_thinking":
			said = append(said, block.ToParam())
		case "tool_use":
			if _, whole := decode[toolInput](block.Input); !whole {
				block.Input = []byte("{}")
			}
			said = append(said, anthropic.NewToolUseBlock(block.ID, block.Input, block.Name))
			calls = append(calls, block)
		}
	}
	c.say(text.String())
	return said, calls
}

func (c *conversation) answer(ctx context.Context, calls []anthropic.ContentBlockUnion, cutOff bool) ([]anthropic.ContentBlockParamUnion, error) {
	var results []anthropic.ContentBlockParamUnion
	for i, call := range calls {
		if cutOff && i == len(calls)-1 {
			results = append(results, anthropic.NewToolResultBlock(call.ID, "The call was cut off at the output limit, and did not run. Work in smaller pieces.", true))
			break
		}
		input, _ := decode[toolInput](call.Input)
		c.call(call.Name, input)
		out, err := c.box.Call(ctx, call.Name, call.Input)
		if err != nil {
			return nil, fmt.Errorf("running the %s tool: %w", call.Name, err)
		}
		out.Text = c.redactor.String(out.Text)
		results = append(results, out.Block(call.ID))
	}
	return results, nil
}
