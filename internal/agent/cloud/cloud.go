// Package cloud reaches Anthropic's models through Amazon Bedrock or Google Vertex AI, with credentials that only
// Ralph's own process holds. Its settings are the variables that Claude Code documents.
package cloud

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/anthropics/anthropic-sdk-go/option"

	"ralph/internal/agent/modelproxy"
	"ralph/internal/proc/environ"
	"ralph/internal/text/redact"
)

// The clouds' names.
const (
	Bedrock = "bedrock"
	Vertex  = "vertex"
)

const (
	// credentialTimeout bounds one search for credentials, or one renewal.
	credentialTimeout = 30 * time.Second
	// tokenLife is how long a temporary credential is redacted. AWS's last up to 36 hours.
	tokenLife = 36 * time.Hour
)

// An Account is one session's way to a cloud.
type Account interface {
	modelproxy.Signer
	// Check confirms that there are credentials, and calls no model.
	Check(ctx context.Context) error
	// BaseURL is where requests go.
	BaseURL() string
	// Model returns the cloud's id for one of Anthropic's model names. Any other name stays as it is.
	Model(name string) string
	// ClaudeEnv returns the variables that send Claude Code to a proxy that signs for it.
	ClaudeEnv(proxyURL, placeholder string) []string
	// ClientOption makes Anthropic's client speak the cloud's dialect. It adds no credentials.
	ClientOption() option.RequestOption
}

// Switches are the variables that choose a cloud.
var Switches = []string{"CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX"}

// Chosen returns the name of the cloud that env turns on, or "".
func Chosen(env []string) string {
	switch e := variables(env); {
	case e.on("CLAUDE_CODE_USE_BEDROCK"):
		return Bedrock
	case e.on("CLAUDE_CODE_USE_VERTEX"):
		return Vertex
	}
	return ""
}

// Open returns the account of the cloud that env turns on. Tokens are asked for through transport, and the
// redactor learns them.
func Open(ctx context.Context, env []string, transport *http.Transport, redactor *redact.Redactor) (Account, error) {
	if Chosen(env) == Bedrock {
		return openBedrock(ctx, env, transport, redactor)
	}
	return openVertex(ctx, env, transport, redactor)
}

// Remedy says how to give Ralph credentials for a cloud.
func Remedy(name string) string {
	if name == Bedrock {
		return "give Ralph AWS credentials that may invoke the model, such as AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, " +
			"AWS_PROFILE, a role or AWS_BEARER_TOKEN_BEDROCK"
	}
	return "give Ralph Google credentials with the Vertex AI User role, such as by GOOGLE_APPLICATION_CREDENTIALS or workload identity"
}

// Secrets returns the credentials in env that Ralph itself uses.
func Secrets(env []string) []string {
	if e := variables(env); Chosen(env) == Bedrock {
		return slices.DeleteFunc([]string{e.get("AWS_SECRET_ACCESS_KEY"), e.get("AWS_SESSION_TOKEN"), e.get("AWS_CONTAINER_AUTHORIZATION_TOKEN")},
			func(value string) bool { return value == "" })
	}
	return nil
}

// CredentialFiles returns the files that env names and that hold Ralph's own credentials, by variable.
func CredentialFiles(env []string) map[string]string {
	paths := map[string]string{}
	for _, name := range map[string][]string{
		Bedrock: {"AWS_SHARED_CREDENTIALS_FILE", "AWS_CONFIG_FILE", "AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"},
		Vertex:  {"GOOGLE_APPLICATION_CREDENTIALS"},
	}[Chosen(env)] {
		if path := variables(env).get(name); path != "" {
			paths[name] = path
		}
	}
	return paths
}

var passingFault = regexp.MustCompile(`(?i)connection (refused|reset)|timeout|deadline exceeded|no such host|\bEOF\b|throttl|(statuscode|status code|fetch token):? (429|5\d\d)\b`)

// credentialError tells a token service that is away from credentials that are missing or refused.
func credentialError(err error) error {
	status := http.StatusUnauthorized
	// AWS asks the machine's metadata service last, when it has found nothing else.
	if text := err.Error(); passingFault.MatchString(text) && !strings.Contains(text, "IMDS") {
		status = http.StatusServiceUnavailable
	}
	return &modelproxy.CredentialError{Status: status, Err: err}
}

// errNotAModel keeps a cloud's credentials, which may open much else, to what a session needs.
const errNotAModel = modelproxy.Denial("only requests to Anthropic's models are signed")

var regionName = regexp.MustCompile(`^[a-z][a-z0-9-]{1,40}$`)

func checkRegion(variable, region string) error {
	if !regionName.MatchString(region) {
		return fmt.Errorf("%s is %.50q: give a region's name alone", variable, region)
	}
	return nil
}

type variables []string

func (e variables) get(name string) string { return strings.TrimSpace(environ.Get(e, name)) }

func (e variables) on(name string) bool {
	return slices.Contains([]string{"1", "true", "yes", "on"}, strings.ToLower(e.get(name)))
}

// baseURL returns the URL in a variable, or "".
func (e variables) baseURL(name string) (string, error) {
	text := strings.TrimRight(e.get(name), "/")
	if text == "" {
		return "", nil
	}
	base, err := modelproxy.ParseBaseURL(text)
	if err == nil && base.User != nil {
		err = errors.New("a password has no place in it: use ANTHROPIC_AUTH_TOKEN or ANTHROPIC_CUSTOM_HEADERS")
	}
	if err != nil {
		return "", fmt.Errorf("reading %s: %w", name, err)
	}
	return text, nil
}

// basePath returns the path of a base URL that has been checked.
func basePath(baseURL string) string {
	base, _ := url.Parse(baseURL)
	return base.Path
}

// setBearer sends no header for an empty token, as for a gateway that needs none.
func setBearer(r *http.Request, token string) {
	if r.Header.Del("Authorization"); token != "" {
		r.Header.Set("Authorization", "Bearer "+token)
	}
}

// dropHeaders removes those with which a session could choose whose account is used.
func dropHeaders(r *http.Request, prefix string) {
	for name := range r.Header {
		if strings.HasPrefix(name, prefix) {
			delete(r.Header, name)
		}
	}
}

// releaseDates complete the names of the models whose ids in a cloud hold a date.
var releaseDates = map[string]string{
	"claude-haiku-4-5": "20251001", "claude-sonnet-4": "20250514", "claude-sonnet-4-5": "20250929",
	"claude-opus-4": "20250514", "claude-opus-4-1": "20250805", "claude-opus-4-5": "20251101",
}

var anthropicName = regexp.MustCompile(`^(claude-[a-z0-9-]+?)(?:-(\d{8}))?(\[\w+\])?$`)

// modelParts are the parts of one of Anthropic's model names. The marker, such as [1m], is Claude Code's.
type modelParts struct{ name, date, marker string }

func splitModel(name string) (modelParts, bool) {
	m := anthropicName.FindStringSubmatch(name)
	if m == nil {
		return modelParts{}, false
	}
	if m[2] == "" {
		m[2] = releaseDates[m[1]]
	}
	return modelParts{m[1], m[2], m[3]}, true
}
