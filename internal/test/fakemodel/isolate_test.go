package fakemodel_test

import (
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"ralph/internal/test/fakemodel"
)

func TestIsolatedServerAnswersOnlyItsKey(t *testing.T) {
	if !fakemodel.Isolate(t) {
		return
	}
	interfaces, err := net.Interfaces()
	if err != nil {
		t.Fatal(err)
	}
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 {
			t.Errorf("%s is up in the namespace", i.Name)
		}
	}
	model := fakemodel.Start(t, func(r fakemodel.Request) fakemodel.Reply { return fakemodel.Say("heard " + r.Prompt) })
	for key, want := range map[string]string{fakemodel.Key: "heard hello", "another": "authentication_error"} {
		r, err := http.NewRequestWithContext(t.Context(), http.MethodPost, model.URL+"/v1/messages",
			strings.NewReader(`{"messages":[{"role":"user","content":"hello"}]}`))
		if err != nil {
			t.Fatal(err)
		}
		r.Header.Set("X-Api-Key", key)
		resp, err := http.DefaultClient.Do(r)
		if err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(resp.Body)
		_ = resp.Body.Close()
		if !strings.Contains(string(body), want) {
			t.Errorf("key %q got %s", key, body)
		}
	}
}
