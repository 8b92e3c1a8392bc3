package cloud

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/anthropics/anthropic-sdk-go/bedrock"
	"github.com/anthropics/anthropic-sdk-go/option"
	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"ralph/internal/text/redact"
)

type bedrockAccount struct {
	region, baseURL string
	// geography starts the id of an inference profile, as in us.anthropic.claude-sonnet-5-5.
	geography string
	// credentials is nil when token is sent in place of a signature.
	credentials aws.CredentialsProvider
	token       string
	redactor    *redact.Redactor
}

func openBedrock(ctx context.Context, env variables, transport *http.Transport, redactor *redact.Redactor) (Account, error) {
	a := &bedrockAccount{
		region: cmp.Or(env.get("AWS_REGION"), env.get("AWS_DEFAULT_REGION")), token: env.get("AWS_BEARER_TOKEN_BEDROCK"), redactor: redactor,
	}
	switch id, secret := env.get("AWS_ACCESS_KEY_ID"), env.get("AWS_SECRET_ACCESS_KEY"); {
	case a.token != "":
	case env.on("CLAUDE_CODE_SKIP_BEDROCK_AUTH"):
		a.token = env.get("ANTHROPIC_AUTH_TOKEN")
	case id != "" && secret != "":
		a.credentials = credentials.NewStaticCredentialsProvider(id, secret, env.get("AWS_SESSION_TOKEN"))
	default:
		ctx, cancel := context.WithTimeout(ctx, credentialTimeout)
		defer cancel()
		client := awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) { t.Proxy = transport.Proxy })
		found, err := config.LoadDefaultConfig(ctx, config.WithHTTPClient(client), config.WithDefaultRegion(defaultAWSRegion))
		if err != nil {
			return nil, credentialError(err)
		}
		a.credentials, a.region = found.Credentials, cmp.Or(a.region, found.Region)
	}
	a.region = cmp.Or(a.region, defaultAWSRegion)
	a.geography = cmp.Or(strings.TrimSuffix(env.get("ANTHROPIC_BEDROCK_REGION_PREFIX"), "."), geographyOf(a.region))
	own, err := env.baseURL("ANTHROPIC_BEDROCK_BASE_URL")
	a.baseURL = cmp.Or(own, "https://bedrock-runtime."+a.region+".amazonaws.com")
	return a, cmp.Or(err, checkRegion("AWS_REGION", a.region))
}

// defaultAWSRegion is Claude Code's.
const defaultAWSRegion = "us-east-1"

func geographyOf(region string) string {
	for _, g := range [][2]string{{"us-gov-", "us-gov"}, {"us-", "us"}, {"eu-", "eu"}, {"ap-", "apac"}} {
		if strings.HasPrefix(region, g[0]) {
			return g[1]
		}
	}
	return "global"
}

func (a *bedrockAccount) BaseURL() string { return a.baseURL }

func (a *bedrockAccount) Model(name string) string {
	m, ok := splitModel(name)
	switch {
	case !ok:
		return name
	case m.date != "":
		m.name += "-" + m.date + "-v1:0"
	case m.name == "claude-opus-4-6":
		m.name += "-v1"
	}
	return a.geography + ".anthropic." + m.name + m.marker
}

func (a *bedrockAccount) ClaudeEnv(proxyURL, placeholder string) []string {
	return []string{
		"CLAUDE_CODE_USE_BEDROCK=1", "ANTHROPIC_BEDROCK_BASE_URL=" + proxyURL, "AWS_BEARER_TOKEN_BEDROCK=" + placeholder, "AWS_REGION=" + a.region,
	}
}

func (a *bedrockAccount) ClientOption() option.RequestOption {
	// The client needs some token, which Sign replaces.
	return option.Join(
		bedrock.WithConfig(aws.Config{Region: a.region, BearerAuthTokenProvider: bedrock.NewStaticBearerTokenProvider("unsigned")}),
		option.WithBaseURL(a.baseURL),
	)
}

func (a *bedrockAccount) Check(ctx context.Context) error {
	if a.credentials == nil {
		return nil
	}
	_, err := a.retrieve(ctx)
	return err
}

func (a *bedrockAccount) retrieve(ctx context.Context) (aws.Credentials, error) {
	ctx, cancel := context.WithTimeout(ctx, credentialTimeout)
	defer cancel()
	found, err := a.credentials.Retrieve(ctx)
	if err != nil {
		return found, credentialError(err)
	}
	a.redactor.AddFor(tokenLife, found.SecretAccessKey)
	a.redactor.AddFor(tokenLife, found.SessionToken)
	return found, nil
}

// bedrockPath leaves out other makers' models, whose replies need not say what they used. An ARN does not name its model.
var bedrockPath = regexp.MustCompile(`^/model/(arn:aws[\w-]*:bedrock:[\w-]*:\d*:(application-inference-profile|provisioned-model)/\w+|` +
	`(arn:[\w:-]+/)?([\w-]+\.)?anthropic\.[\w.:-]+|claude-[\w.:-]+)/(invoke|invoke-with-response-stream|count-tokens)$`)

func (a *bedrockAccount) Allow(r *http.Request) error {
	if r.Method != http.MethodPost || !bedrockPath.MatchString(strings.TrimPrefix(r.URL.Path, basePath(a.baseURL))) {
		return errNotAModel
	}
	return nil
}

func (a *bedrockAccount) Sign(r *http.Request, body []byte) error {
	dropHeaders(r, "X-Amz-")
	if setBearer(r, a.token); a.credentials == nil {
		return nil
	}
	found, err := a.retrieve(r.Context())
	if err != nil {
		return err
	}
	sum := sha256.Sum256(body)
	if err := v4.NewSigner().SignHTTP(r.Context(), found, r, hex.EncodeToString(sum[:]), "bedrock", a.region, time.Now()); err != nil {
		return fmt.Errorf("signing the request: %w", err)
	}
	return nil
}
