package fakemodel

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/smithy-go/eventstream"
)

// The clouds' credentials. Key is AWS's secret key, and the token for which Google's refresh token is exchanged.
const (
	SessionToken = "fakemodel-session-token" //nolint:gosec // A dummy.
	RefreshToken = "fakemodel-refresh-token" //nolint:gosec // A dummy.
	accessKeyID  = "fakemodel"
	awsRegion    = "eu-west-1"
	tokenPath    = "/token"
)

// BedrockEnv returns the variables that send Anthropic's clients here as if to Bedrock, with keys to sign with.
func (s *Server) BedrockEnv() []string {
	return []string{
		"CLAUDE_CODE_USE_BEDROCK=1", "ANTHROPIC_BEDROCK_BASE_URL=" + s.URL, "AWS_REGION=" + awsRegion, "AWS_EC2_METADATA_DISABLED=true",
		"AWS_ACCESS_KEY_ID=" + accessKeyID, "AWS_SECRET_ACCESS_KEY=" + Key, "AWS_SESSION_TOKEN=" + SessionToken,
	}
}

// VertexEnv returns the variables that send Anthropic's clients here as if to Vertex AI, and for their tokens too.
func (s *Server) VertexEnv(t testing.TB) []string {
	path := filepath.Join(t.TempDir(), "google.json")
	if err := os.WriteFile(path, []byte(encode(Object{
		"type": "authorized_user", "client_id": "id", "client_secret": "none", "refresh_token": RefreshToken, "token_uri": s.URL + tokenPath,
	})), 0o600); err != nil {
		t.Fatal(err)
	}
	return []string{
		"CLAUDE_CODE_USE_VERTEX=1", "ANTHROPIC_VERTEX_BASE_URL=" + s.URL + "/v1", "ANTHROPIC_VERTEX_PROJECT_ID=acme", "CLOUD_ML_REGION=europe-west1",
		"GOOGLE_APPLICATION_CREDENTIALS=" + path,
	}
}

func serveToken(w http.ResponseWriter, r *http.Request) {
	if r.Body = http.MaxBytesReader(w, r.Body, maxRequest); r.FormValue("refresh_token") != RefreshToken {
		http.Error(w, `{"error": "invalid_grant"}`, http.StatusBadRequest)
		return
	}
	sendJSON(w, Object{"access_token": Key, "token_type": "Bearer", "expires_in": 3600})
}

var signedHeaders = regexp.MustCompile(`SignedHeaders=([^,]+)`)

// isSigned signs what arrived once more, as AWS does.
func isSigned(r *http.Request, body []byte) bool {
	names := signedHeaders.FindStringSubmatch(r.Header.Get("Authorization"))
	at, err := time.Parse("20060102T150405Z", r.Header.Get("X-Amz-Date"))
	if names == nil || err != nil {
		return false
	}
	again := r.Clone(r.Context())
	again.Header = http.Header{}
	for name := range strings.SplitSeq(names[1], ";") {
		if name != "host" && name != "content-length" {
			again.Header[http.CanonicalHeaderKey(name)] = r.Header.Values(name)
		}
	}
	sum, keys := sha256.Sum256(body), aws.Credentials{AccessKeyID: accessKeyID, SecretAccessKey: Key, SessionToken: SessionToken}
	return v4.NewSigner().SignHTTP(r.Context(), keys, again, hex.EncodeToString(sum[:]), "bedrock", awsRegion, at) == nil &&
		again.Header.Get("Authorization") == r.Header.Get("Authorization")
}

var (
	bedrockPath = regexp.MustCompile(`^/model/(.+)/invoke(-with-response-stream)?$`)
	vertexPath  = regexp.MustCompile(`^/v1/projects/acme/locations/[\w-]+/publishers/anthropic/models/(.+):(?:rawPredict|(stream)RawPredict)$`)
)

// cloud is Anthropic's dialect with the model in the path.
type cloud struct {
	model, version string
	streams        bool
}

const bedrockVersion = "bedrock-2023-05-31"

func cloudFor(path string) (dialect, bool) {
	for version, pattern := range map[string]*regexp.Regexp{bedrockVersion: bedrockPath, "vertex-2023-10-16": vertexPath} {
		if m := pattern.FindStringSubmatch(path); m != nil {
			return cloud{model: m[1], version: version, streams: m[2] != ""}, true
		}
	}
	return nil, false
}

func (c cloud) parse(body []byte) (Request, error) {
	r, err := anthropic{}.parse(body)
	if r.Model != "" || !strings.Contains(string(body), `"anthropic_version":"`+c.version+`"`) {
		return r, fmt.Errorf("the body must have no model, and the anthropic_version %s", c.version)
	}
	r.Model, r.Streams = c.model, c.streams
	return r, err
}

func (c cloud) answer(w http.ResponseWriter, r Request, id string, reply Reply) {
	if c.version != bedrockVersion || !c.streams {
		anthropic{}.answer(w, r, id, reply)
		return
	}
	events := httptest.NewRecorder()
	anthropic{}.answer(events, r, id, reply)
	w.Header().Set("Content-Type", "application/vnd.amazon.eventstream")
	for line := range strings.Lines(events.Body.String()) {
		if event, ok := strings.CutPrefix(strings.TrimSpace(line), "data: "); ok {
			frame := eventstream.Message{Payload: []byte(encode(Object{"bytes": []byte(event)}))}
			frame.Headers.Set(":message-type", eventstream.StringValue("event"))
			frame.Headers.Set(":event-type", eventstream.StringValue("chunk"))
			frame.Headers.Set(":content-type", eventstream.StringValue("application/json"))
			_ = eventstream.NewEncoder().Encode(w, frame) // The client may have gone.
		}
	}
}
