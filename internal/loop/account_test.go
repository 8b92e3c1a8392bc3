package loop

import "testing"

func TestAccount(t *testing.T) {
	for message, want := range map[string]string{
		"Done.": "",
		"The total was a float.\r\nIt is now cents.\r\n\r\n<promise>COMPLETE</promise>\r\n":                                     "The total was a float. It is now cents.",
		"## Summary\n\n- **Rounds** half up\n- Keeps the API\n\n```go\nx := 1\n```\n":                                           "Rounds half up. Keeps the API.",
		"I added the coupon table.\n\n### Patterns Discovered\n- Use cents\n  everywhere\n\nRefunds are not covered.\n":         "I added the coupon table. Refunds are not covered.",
		"I renamed the helper as asked.\n\n```json\n{\"replies\": [{\"thread\": 1, \"text\": \"Renamed it for you.\"}]}\n```\n": "I renamed the helper as asked.",
	} {
		if got := account(message); got != want {
			t.Errorf("the account of %q is %q, want %q", message, got, want)
		}
	}
}
