package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/anthropics/anthropic-sdk-go"
	sdkoption "github.com/anthropics/anthropic-sdk-go/option"

	"ralph/internal/agent/cloud"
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

func (a apiAgent) Provider() string { return a.identity().provider }

func (a apiAgent) identity() identity { return a.host.anthropicIdentity(apiName, apiLoginRemedy) }

func (a apiAgent) hasKey() bool {
	_, ok := a.key()
	return ok || cloud.Chosen(a.host.Environ) != ""
}

// key leaves out a subscription's token, which only Claude Code may use.
func (a apiAgent) key() (sdkoption.RequestOption, bool) {
	own := variables(a.host.Environ)
	if key := own.get("ANTHROPIC_API_KEY"); key != "" {
		return sdkoption.WithAPIKey(key), true
	}
	token := own.get("ANTHROPIC_AUTH_TOKEN")
	return sdkoption.WithAuthToken(token), token != ""
}

func (a apiAgent) Check(ctx context.Context, _ proc.Site) error {
	if cloud.Chosen(a.host.Environ) != "" {
		return a.host.checkCloud(ctx, apiName)
	}
	if _, ok := a.key(); !ok {
		return &AccountError{Provider: a.Provider(), Message: "API mode has no key: " + apiLoginRemedy}
	}
	if _, err := modelproxy.ParseBaseURL(anthropicAPI.baseURL(a.host.Environ)); err != nil {
		return fmt.Errorf("reading %s: %w", anthropicAPI.baseURLVar, err)
	}
	return nil
}

func (a apiAgent) Run(ctx context.Context, s Session) (Result, error) {
	s.Model = variables(a.host.Environ).apiModel(cmp.Or(s.Model, a.model))
	if err := checkModel(s.Model); err != nil {
		return Result{}, err
	}
	account, route, err := a.route(ctx)
	if err != nil {
		return Result{}, err
	}
	if account != nil {
		s.Model = account.Model(s.Model)
	}
	l, err := a.host.newLaunch(apiName, s)
	if err != nil {
		return Result{}, err
	}
	defer l.close()
	transport := l.newTransport(anthropicAPI)
	defer transport.Close()
	if transport.Signer = account; l.err != nil {
		return Result{}, l.err
	}
	l.noteUnusedMCP("API mode")
	c := newConversation(l, route, transport)

	bounded := ctx
	if s.Timeout > 0 {
		var cancel context.CancelFunc
		bounded, cancel = context.WithTimeout(ctx, s.Timeout)
		defer cancel()
	}
	failure, err := c.run(bounded)
	if ctx.Err() == nil && err != nil && bounded.Err() != nil {
		// A session that was waiting out an outage did not use its time itself.
		if failure, err = "", c.providerFault(); err == nil {
			failure = fmt.Sprintf("%s timed out after %s", apiName, s.Timeout)
		}
	}
	return c.result(failure, err)
}

// route returns the option that leads the client to the model. The account is nil unless that is in a cloud.
func (a apiAgent) route(ctx context.Context) (cloud.Account, sdkoption.RequestOption, error) {
	if cloud.Chosen(a.host.Environ) == "" {
		key, _ := a.key()
		return nil, sdkoption.Join(key, sdkoption.WithBaseURL(anthropicAPI.baseURL(a.host.Environ))), a.Check(ctx, proc.Site{})
	}
	account, err := a.host.openCloud(ctx, apiName)
	if err != nil {
		return nil, nil, err
	}
	return account, account.ClientOption(), nil
}

func newConversation(l *launch, route sdkoption.RequestOption, transport http.RoundTripper) *conversation {
	client := anthropic.NewClient(
		sdkoption.WithoutEnvironmentDefaults(), sdkoption.WithoutOpenTelemetry(), route,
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
		transcript: l.newTranscript(), launch: l, client: client, box: box,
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
