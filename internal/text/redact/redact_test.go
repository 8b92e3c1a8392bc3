package redact

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sirupsen/logrus"
)

const known = `n0t/a "real" v@lue+\`

// body returns n characters that look random. Fixtures are built from it so that no scanner mistakes them for leaks.
func body(n int) string { return strings.Repeat("q7Zk2Lw9Xb4Rt", n/13+1)[:n] }

func pem(kind string, lines ...string) string {
	return "-----BEGIN " + kind + "-----\n" + strings.Join(lines, "\n") + "\n-----END " + kind + "-----\n"
}

// streamed returns what a Writer makes of text that arrives size bytes at a time.
func streamed(t *testing.T, r *Redactor, text string, size int) string {
	t.Helper()
	var out bytes.Buffer
	w := r.Writer(&out)
	for piece := range slices.Chunk([]byte(text), size) {
		if n, err := w.Write(piece); n != len(piece) || err != nil {
			t.Fatalf("Write = %d, %v", n, err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestStringAndWriterAgree(t *testing.T) {
	r := New(known, "short", "", "first-line-of-two\r\nsecond-line-of-two\n", "overlap-one-two", "one-two-three")
	key := pem("RSA PRIVATE KEY", body(64), body(64), "Ab1c==")
	for text, want := range map[string]string{
		"a " + known + " b\n":                            "a [REDACTED] b\n",
		"?q=" + url.QueryEscape(known):                   "?q=[REDACTED]",
		"/" + url.PathEscape(known) + "/":                "/[REDACTED]/",
		"a short text\n\xff\x00":                         "a short text\n\xff\x00",
		"> second-line-of-two\n":                         "> [REDACTED]\n",
		"overlap-one-two-three":                          "[REDACTED]",
		"x:ghs_12_" + body(300) + ".a-b.c@host":          "x:[REDACTED]@host",
		"It is ghs_" + body(36) + ".":                    "It is [REDACTED].",
		"\x1b[31mghp_" + body(36):                        "\x1b[31m[REDACTED]",
		`{"text":"a\nghp_` + body(36) + `\n"}`:           `{"text":"a\n[REDACTED]\n"}`,
		key + "after " + body(64):                        pem("RSA PRIVATE KEY", Mask, Mask, Mask) + "after " + body(64),
		pem("CERTIFICATE", body(64)):                     pem("CERTIFICATE", body(64)),
		base64.StdEncoding.EncodeToString([]byte(known)): "[REDACTED]",
	} {
		if got := r.String(text); got != want {
			t.Errorf("String(%q) = %q, want %q", text, got, want)
		}
		for _, size := range []int{1, 7, 4096} {
			if got := streamed(t, r, text, size); got != want {
				t.Errorf("%q in writes of %d = %q, want %q", text, size, got, want)
			}
		}
	}
}

func TestContainsFindsBase64AtAnyAlignment(t *testing.T) {
	r := New(known)
	for _, user := range []string{"a:", "ab:", "abc:"} {
		if !r.Contains([]byte(base64.StdEncoding.EncodeToString([]byte(user + known + "tail")))) {
			t.Errorf("missed the secret after %q", user)
		}
	}
	if r.Contains([]byte("ghp_" + body(36))) {
		t.Error("a token that was never added counts as known")
	}
}

func TestNilRedactsOnlyTokens(t *testing.T) {
	var r *Redactor
	r.Add(known)
	if got, want := r.String(known+" ghp_"+body(36)), known+" "+Mask; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAddForExpires(t *testing.T) {
	r := New("kept-for-good")
	r.AddFor(-time.Second, "kept-for-good")
	r.AddFor(-time.Second, "expired-token")
	r.AddFor(-time.Second, "renewed-token")
	r.AddFor(time.Hour, "renewed-token")
	if got, want := r.String("kept-for-good expired-token renewed-token"), Mask+" expired-token "+Mask; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	r.sweep(time.Now().Add(2 * time.Hour))
	if got, want := len(r.known), len(New("kept-for-good").known); got != want {
		t.Errorf("%d keys are left after expiry, want %d", got, want)
	}
}

func TestConcurrentUse(t *testing.T) {
	r := New()
	var wg sync.WaitGroup
	for i := range 16 {
		wg.Go(func() {
			secret := fmt.Sprintf("minted-token-%03d", i)
			r.AddFor(time.Hour, secret)
			if got := r.String(secret); got != Mask {
				t.Errorf("got %q", got)
			}
		})
	}
	wg.Wait()
}

// Any part of a JSON line may be a secret: half an escape, a number, or a stretch across two values.
func TestJSONStaysValid(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // a seeded test
	const line = `{"text":"a\nb\\c\"d\u00e9 \\\\ é end","n":-1234567890.5e3,"list":[true,null,"x y z"],"k":"\t\t\t\t"}`
	for range 1000 {
		start := random.IntN(len(line) - 12)
		secret := line[start:min(len(line), start+10+random.IntN(20))]
		got := New(secret).String(line + "\n")
		if !json.Valid([]byte(got)) || strings.Contains(got, secret) {
			t.Fatalf("secret %q gave %s", secret, got)
		}
	}
}

func TestWriterPassesCompleteLinesAtOnce(t *testing.T) {
	var out bytes.Buffer
	_, _ = New(known).Writer(&out).Write([]byte("one\ntwo\n" + known[:9]))
	if got := out.String(); got != "one\ntwo\n" {
		t.Errorf("got %q", got)
	}
}

func TestLongLines(t *testing.T) {
	r := New(known)
	unit := `\"é` + "\n" + known + " ghp_" + body(36) + " " + pem("PRIVATE KEY", body(64), body(64))
	line, err := json.Marshal(map[string]string{"text": strings.Repeat(unit, 3000)})
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"JSON":         string(line) + "\nnext " + known,
		"plain":        strings.Repeat("x"+known, 40_000),
		"a vast token": "a ghs_" + body(1<<20) + " b",
	} {
		want := r.String(text)
		if strings.Contains(want, body(20)) || r.Contains([]byte(want)) {
			t.Errorf("%s: a secret is left", name)
		}
		for _, size := range []int{1021, 4099, 40_009, 1 << 30} {
			if streamed(t, r, text, size) != want {
				t.Errorf("%s: writes of %d differ from String", name, size)
			}
		}
	}
}

func TestSecretLongerThanTheOverlap(t *testing.T) {
	secret := body(3 * overlap)
	got := streamed(t, New(secret), strings.Repeat(" ", holdLimit-overlap)+secret+" end", 4096)
	if strings.Contains(got, body(13)) || !strings.HasSuffix(got, Mask+" end") {
		t.Errorf("got %.100q", strings.TrimSpace(got))
	}
}

func TestWriterMemoryIsBounded(t *testing.T) {
	var out bytes.Buffer
	w := &writer{redactor: New(known), to: &out}
	_, _ = w.Write(make([]byte, 8<<20))
	if kept := cap(w.held) + cap(w.out); kept > 4*holdLimit || out.Len() < 7<<20 {
		t.Errorf("kept %d bytes and passed on %d", kept, out.Len())
	}
}

func TestRecognise(t *testing.T) {
	for text, kind := range map[string]string{
		"github_pat_" + body(82):           "GitHub token",
		"ghs_1_" + body(40) + ".a-b":       "GitHub token",
		"sk-ant-api03-" + body(90):         "Anthropic key",
		"sk-proj-" + body(120):             "OpenAI key",
		"AIza" + body(35):                  "Google key",
		"npm_" + body(36):                  "npm token",
		"AKIA" + strings.ToUpper(body(16)): "AWS key",
		"-----BEGIN OPENSSH " + `PRIVATE KEY-----\n` + body(70) + `\n` + body(70):                                    "private key",
		"-----BEGIN EC " + "PRIVATE KEY-----\r\n  Proc-Type: 4,ENCRYPTED\r\n  DEK-Info: AES,00\r\n\r\n  " + body(64): "private key",
	} {
		got := Recognise([]byte("one\r\ntwo\nvalue = \"" + text + "\"\n"))
		if want := []Match{{kind, 3, text}}; !slices.Equal(got, want) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func TestRecogniseLeavesHonestTextAlone(t *testing.T) {
	for _, text := range []string{
		"highs_" + body(36), "task-" + body(48), "ghs_your_token_goes_here", "ghp_" + strings.Repeat("x", 36),
		"AKIA" + "IOSFODNN7EXAMPLE", "sk-ant-dummy", "npm_config_registry", "ASIA" + strings.ToUpper(body(40)),
		`if strings.HasPrefix(s, "-----BEGIN RSA ` + `PRIVATE KEY-----") { return parseTheRestOfTheKey(s) }`,
		pem("PRIVATE KEY", "..."), pem("PUBLIC KEY", body(64)),
		strings.Repeat("ghs_", 200_000), strings.Repeat("sk-", 200_000), strings.Repeat("-----BEGIN ", 20_000),
	} {
		if got := Recognise([]byte(text)); len(got) > 0 {
			t.Errorf("%.60q: found a %s", text, got[0].Kind)
		}
	}
}

func TestFormatter(t *testing.T) {
	for _, format := range []logrus.Formatter{&logrus.TextFormatter{}, &logrus.JSONFormatter{}} {
		var out bytes.Buffer
		log := logrus.New()
		log.Out, log.Formatter = &out, New(known).Formatter(format)
		log.WithError(fmt.Errorf("using %s", known)).Error("with " + known)
		if got := out.String(); strings.Count(got, Mask) != 2 || strings.Contains(got, "v@lue") {
			t.Errorf("%T wrote %s", format, got)
		}
	}
}
