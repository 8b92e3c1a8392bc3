package cloud

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/anthropics/anthropic-sdk-go/option"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"

	"ralph/internal/agent/modelproxy"
	"ralph/internal/text/redact"
)

const (
	vertexScope = "https://www.googleapis.com/auth/cloud-platform"
	// defaultVertexRegion is Claude Code's.
	defaultVertexRegion = "us-east5"
	// modelRegionPrefix starts the variables that give one model another region.
	modelRegionPrefix = "VERTEX_REGION_"
)

type vertexAccount struct {
	project, region string
	// modelRegions are by the variable's name.
	modelRegions map[string]string
	// gateway is the operator's base URL, or "".
	gateway string
	tokens  oauth2.TokenSource
	// quotaProject is what a person's own credentials need.
	quotaProject string
	redactor     *redact.Redactor
}

func openVertex(ctx context.Context, env variables, transport *http.Transport, redactor *redact.Redactor) (_ Account, err error) {
	a := &vertexAccount{
		project: cmp.Or(env.get("ANTHROPIC_VERTEX_PROJECT_ID"), env.get("GOOGLE_CLOUD_PROJECT"), env.get("GCLOUD_PROJECT")),
		region:  cmp.Or(env.get("CLOUD_ML_REGION"), defaultVertexRegion), modelRegions: map[string]string{}, redactor: redactor,
		tokens: oauth2.StaticTokenSource(&oauth2.Token{AccessToken: env.get("ANTHROPIC_AUTH_TOKEN")}),
	}
	a.gateway, err = env.baseURL("ANTHROPIC_VERTEX_BASE_URL")
	err = cmp.Or(err, checkRegion("CLOUD_ML_REGION", a.region))
	for _, entry := range env {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, modelRegionPrefix) && env.get(name) != "" {
			a.modelRegions[name], err = env.get(name), cmp.Or(err, checkRegion(name, env.get(name)))
		}
	}
	if err != nil {
		return nil, err
	}
	if !env.on("CLAUDE_CODE_SKIP_VERTEX_AUTH") {
		found, err := googleCredentials(ctx, env, transport)
		if err != nil {
			return nil, &modelproxy.CredentialError{Status: http.StatusUnauthorized, Err: err}
		}
		file := readGoogleFile(found.JSON)
		a.tokens, a.quotaProject = found.TokenSource, cmp.Or(env.get("GOOGLE_CLOUD_QUOTA_PROJECT"), file.QuotaProject)
		a.project = cmp.Or(a.project, found.ProjectID)
	}
	if a.project == "" {
		return nil, errors.New("no Google Cloud project is named: set ANTHROPIC_VERTEX_PROJECT_ID")
	}
	return a, nil
}

// googleFile is what Ralph reads of a file of credentials.
type googleFile struct {
	Type         google.CredentialsType `json:"type"`
	QuotaProject string                 `json:"quota_project_id"`
}

func readGoogleFile(data []byte) (file googleFile) {
	_ = json.Unmarshal(data, &file) // Google's library explains a file that cannot be read.
	return file
}

func googleCredentials(ctx context.Context, env variables, transport *http.Transport) (*google.Credentials, error) {
	// The credentials keep this context for their renewals.
	ctx = context.WithValue(context.WithoutCancel(ctx), oauth2.HTTPClient, &http.Client{Transport: transport, Timeout: credentialTimeout})
	path := env.get("GOOGLE_APPLICATION_CREDENTIALS")
	if path == "" {
		return google.FindDefaultCredentials(ctx, vertexScope)
	}
	data, err := os.ReadFile(path)
	var found *google.Credentials
	if err == nil {
		found, err = google.CredentialsFromJSONWithType(ctx, data, readGoogleFile(data).Type, vertexScope)
	}
	if err != nil {
		return nil, fmt.Errorf("reading GOOGLE_APPLICATION_CREDENTIALS: %w", err)
	}
	return found, nil
}

func vertexHost(region string) string {
	switch region {
	case "global":
		return "aiplatform.googleapis.com"
	case "us", "eu":
		return "aiplatform." + region + ".rep.googleapis.com"
	}
	return region + "-aiplatform.googleapis.com"
}

func (a *vertexAccount) BaseURL() string {
	return cmp.Or(a.gateway, "https://"+vertexHost(a.region)+"/v1")
}

func (a *vertexAccount) Model(name string) string {
	if m, ok := splitModel(name); ok && m.date != "" {
		return m.name + "@" + m.date + m.marker
	}
	return name
}

func (a *vertexAccount) ClaudeEnv(proxyURL, placeholder string) []string {
	env := []string{
		"CLAUDE_CODE_USE_VERTEX=1", "CLAUDE_CODE_SKIP_VERTEX_AUTH=1", "ANTHROPIC_VERTEX_BASE_URL=" + proxyURL,
		"ANTHROPIC_VERTEX_PROJECT_ID=" + a.project, "CLOUD_ML_REGION=" + a.region,
		"ANTHROPIC_CUSTOM_HEADERS=" + string(modelproxy.GoogleKey) + ": " + placeholder,
	}
	for name, region := range a.modelRegions {
		env = append(env, name+"="+region)
	}
	return env
}

var modelVersion = regexp.MustCompile(`^claude-([a-z]+)-(\d+)(?:-(\d\d?))?(?:@|$)`)

// regionOf tries both orders in which Claude Code's variables name a model.
func (a *vertexAccount) regionOf(model string) string {
	m := modelVersion.FindStringSubmatch(model)
	if m == nil {
		return a.region
	}
	prefix, family, version := modelRegionPrefix+"CLAUDE_", strings.ToUpper(m[1]), strings.TrimSuffix(m[2]+"_"+m[3], "_")
	return cmp.Or(a.modelRegions[prefix+version+"_"+family], a.modelRegions[prefix+family+"_"+version], a.region)
}

// ClientOption does what the vertex package of Anthropic's SDK does, which would bring gRPC and Google's API client along.
func (a *vertexAccount) ClientOption() option.RequestOption {
	return option.Join(option.WithBaseURL(a.BaseURL()), option.WithMiddleware(func(r *http.Request, next option.MiddlewareNext) (*http.Response, error) {
		var request map[string]json.RawMessage
		var model string
		if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
			return nil, fmt.Errorf("reading the request: %w", err)
		}
		_ = json.Unmarshal(request["model"], &model) // Allow refuses a path without one.
		delete(request, "model")
		request["anthropic_version"] = json.RawMessage(`"vertex-2023-10-16"`)
		method := "rawPredict"
		if string(request["stream"]) == "true" {
			method = "streamRawPredict"
		}
		body, _ := json.Marshal(request) // What was decoded always encodes.
		r.Body, r.ContentLength, r.GetBody = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
		r.URL.Path, r.URL.RawPath = fmt.Sprintf("%s/projects/%s/locations/%s/publishers/anthropic/models/%s:%s",
			strings.TrimSuffix(r.URL.Path, "/v1/messages"), a.project, a.regionOf(model), model, method), ""
		return next(r)
	}))
}

func (a *vertexAccount) Check(context.Context) error {
	_, err := a.token()
	return err
}

func (a *vertexAccount) token() (string, error) {
	token, err := a.tokens.Token()
	if err != nil {
		return "", credentialError(err)
	}
	a.redactor.AddFor(tokenLife, token.AccessToken)
	return token.AccessToken, nil
}

var vertexPath = regexp.MustCompile(`^(.*?)/projects/([^/]+)/locations/([^/]+)/publishers/anthropic/models/[\w.@-]+:(rawPredict|streamRawPredict)$`)

func (a *vertexAccount) Allow(r *http.Request) error {
	m := vertexPath.FindStringSubmatch(r.URL.Path)
	if r.Method != http.MethodPost || m == nil || m[1] != basePath(a.BaseURL()) {
		return errNotAModel
	}
	regions := []string{a.region}
	for _, region := range a.modelRegions {
		regions = append(regions, region)
	}
	if m[2] != a.project || !slices.Contains(regions, m[3]) {
		return modelproxy.Denial("only requests for the project and the regions that Ralph was given are signed")
	}
	return nil
}

func (a *vertexAccount) Sign(r *http.Request, _ []byte) error {
	token, err := a.token()
	if err != nil {
		return err
	}
	dropHeaders(r, "X-Goog-")
	if setBearer(r, token); a.quotaProject != "" {
		r.Header.Set("X-Goog-User-Project", a.quotaProject)
	}
	if a.gateway == "" {
		r.Host, r.URL.Host = "", vertexHost(vertexPath.FindStringSubmatch(r.URL.Path)[3])
	}
	return nil
}
