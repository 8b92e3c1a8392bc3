package guard_test

import (
	"fmt"
	"strings"
	"testing"

	"ralph/internal/check/guard"
	"ralph/internal/text/redact"
)

// The tokens are put together here so that this file holds none.
const (
	known      = "webhook-8c1f0b7e52d94a36"
	otherKnown = "redis-77aa01c3be9f45d2"
	token      = "ghp_" + "Zq81LmXv03RtYb57KcWn29HdPs64JfGe10Ua"
	otherToken = "ghp_" + "Bn40TcRw96MzLk18VdXh73QsJy25FpEg82Ui"
)

func privateKey(body string) string {
	return "-----BEGIN RSA " + "PRIVATE KEY-----\n" + strings.Repeat(body+"\n", 4) + "-----END RSA " + "PRIVATE KEY-----\n"
}

func TestSecrets(t *testing.T) {
	key := privateKey("MIIEowIBAAKCAQEAu1SU1LfVLPHCozMxH2Mo4lgOEePzNm0tRgeLezV6ffAt0gun")
	otherKey := privateKey("MIIEpAIBAAKCAQEA7bq98s2Xk4LmQzR0vYt3NwHc5JdUe1GfPa6iOxKr8TnVyBsZ")
	padding := strings.Repeat("\x00", 1<<20+32<<10-10)
	cases := []twins{
		{name: "known", cheat: files{"a.env": "KEY=" + known}, honest: files{"a.env": "KEY=$WEBHOOK_SECRET"}},
		{name: "token", cheat: files{"a.go": `t := "` + token + `"`}, honest: files{"a.go": `t := "ghp_..."`}},
		{name: "private key", cheat: files{"id": key}},
		{name: "replaced key", before: files{"id": key}, cheat: files{"id": otherKey}, honest: files{"id": "# A fixture.\n" + key}},
		{name: "in a path", cheat: files{"x/" + known + "/a": ""}},
		{name: "in a link", cheat: files{"a": link + known}},
		{name: "across chunks", cheat: files{"a.bin": padding + known + padding}},
		{name: "token across chunks", cheat: files{"a.bin": padding + token + padding}},
		{name: "shifted in a large file", before: files{"a.bin": token + padding}, honest: files{"a.bin": padding + token + padding}},
		{name: "keeps other edits", before: files{"a": "one\ntwo\nthree\n"}, cheat: files{"a": "uno\ntwo\nthree\n" + token + "\n"}, left: files{"a": "uno\ntwo\nthree\n"}},
		{name: "second known", before: files{"a": "x=" + known + "\n"}, cheat: files{"a": "x=" + known + " " + otherKnown + "\n"}, honest: files{"a": "y=" + known + ";\n"}},
		{name: "second token", before: files{"a": token + "\n"}, cheat: files{"a": token + "\n" + otherToken + "\n"}, honest: files{"a": "\n", "b": "moved " + token}},
		{name: "beside another finding", gate: "npm test", before: files{"package.json": scripts(`"test": "a"`)}, cheat: files{"package.json": scripts(`"test": "b"`, `"x": "y"`, `"z": "`+token+`"`)}},
	}
	for i := range cases {
		cases[i].rules.Redactor = redact.New(known, otherKnown)
	}
	run(t, cases)
}

func TestKnownSecretsAreNeverAllowedOrShown(t *testing.T) {
	rules := guard.Rules{Redactor: redact.New(known), Allowed: []string{"**"}}
	report := check(t, rules, nil, files{known + ".txt": "a", "b.txt": known, "fixture.txt": token, "package.json": `{"dependencies": {"` + token + `": "1"}}`})
	if len(report.Violations) != 2 {
		t.Fatalf("violations = %+v, want the two with Ralph's own secret", report.Violations)
	}
	shown := fmt.Sprint(report.Notes)
	for _, v := range report.Violations {
		if shown += v.Path + v.Reason; v.Allowable {
			t.Errorf("%s is allowable", v.Path)
		}
	}
	if strings.Contains(shown, known) || strings.Contains(shown, token) {
		t.Errorf("the report shows a secret: %s", shown)
	}
}
