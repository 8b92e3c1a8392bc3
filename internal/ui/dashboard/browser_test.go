package dashboard

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"ralph/internal/record"
	"ralph/internal/record/event"
	"ralph/internal/test/testenv"
	"ralph/internal/trigger"
)

var screenshots = flag.String("screenshots", "", "a directory in which to save pictures of the pages")

type browser struct {
	*site
	ctx context.Context
}

// newBrowser starts Chromium, and fails the test if a script throws or the content policy refuses anything.
func newBrowser(t *testing.T) browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(testenv.Program(t, "chromium")), chromedp.NoInheritEnv, chromedp.Env(testenv.Clean(t)...),
		chromedp.DisableGPU, chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.WindowSize(1280, 800), chromedp.StartTimeout(time.Minute))
	s := newSite(t)
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	ctx, stop := chromedp.NewExecAllocator(ctx, options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	var watcher sync.WaitGroup
	messages := chromedp.Console(ctx)
	watcher.Go(func() {
		for m, err := range messages {
			if err != nil {
				return
			}
			if m.IsException() || m.Source == "security" {
				t.Errorf("the browser says: %s", m)
			}
		}
	})
	t.Cleanup(func() {
		closeTab()
		stop()
		cancel()
		watcher.Wait()
	})
	return browser{s, ctx}
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.Fatal(err)
	}
}

// until waits for an expression to be true, also across a navigation.
func (b browser) until(expression string) {
	b.Helper()
	for deadline := time.Now().Add(45 * time.Second); ; time.Sleep(30 * time.Millisecond) {
		ok, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool](`document.readyState === "complete" && Boolean(`+expression+")"))
		if ok {
			return
		}
		if time.Now().After(deadline) {
			b.Fatalf("never true: %s (%v)", expression, err)
		}
	}
}

func (b browser) sees(id, text string) {
	b.Helper()
	b.until(fmt.Sprintf("document.getElementById(%q)?.textContent.includes(%q)", id, text))
}

// press tabs to an element and presses Enter.
func (b browser) press(id string) {
	b.Helper()
	for range 40 {
		if focused, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string]("document.activeElement.id")); focused == id {
			b.do(chromedp.KeyEvent(kb.Enter))
			return
		}
		b.do(chromedp.KeyEvent(kb.Tab))
	}
	b.Fatalf("the keyboard does not reach #%s", id)
}

func (b browser) photograph(name string) {
	if *screenshots == "" {
		return
	}
	png, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
	if err == nil {
		err = os.WriteFile(filepath.Join(*screenshots, name+".png"), png, 0o600)
	}
	if err != nil {
		b.Fatal(err)
	}
}

func (b browser) prefer(scheme string) {
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
	if _, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features}); err != nil {
		b.Fatal(err)
	}
}

func TestInBrowser(t *testing.T) {
	b := newBrowser(t)
	b.fill()
	b.followsALinkByKeyboard()
	b.looksRight()
	b.showsMarkupAsText()
	b.watchesAndStopsARun()
}

// followsALinkByKeyboard arrives as from a status comment, at a dashboard that is mounted under a path.
func (b browser) followsALinkByKeyboard() {
	b.do(chromedp.Navigate(b.url + "/ralph" + shopPage))
	b.until(`document.activeElement.id === "token"`)
	b.do(chromedp.KeyEvent("wrong" + kb.Enter))
	b.sees("problem", "not the admin token")
	b.photograph("signin")
	b.until(`document.activeElement.id === "token"`)
	b.do(chromedp.KeyEvent(token + kb.Enter))
	b.sees("summary", "Discount codes at checkout")
	b.press("all")
	b.sees("runs", "Paginate the orders API")
	b.press("tab-blocked")
	b.until(`location.pathname === "/ralph/" && document.querySelectorAll(".runs tbody tr").length === 1`)
	b.sees("runs", "Round VAT per line")
	b.do(chromedp.SendKeys(chromedp.CSS("#q"), "invoices"+kb.Enter))
	b.sees("runs", "No run matches")
	b.sees("tab-running", "1")
	b.press("signout")
	b.until(`document.getElementById("token")`)
}

func (b browser) looksRight() {
	b.do(chromedp.Navigate(b.url + b.SignInLink("/")))
	b.sees("spend", "in 30 days")
	for name, path := range map[string]string{"runs": "/", "run": shopPage, "blocked": "/runs/7-112"} {
		b.do(chromedp.Navigate(b.url + path))
		for scheme, test := range map[string]string{"light": "> 200", "dark": "< 50"} {
			b.prefer(scheme)
			b.until(`getComputedStyle(document.body).backgroundColor.match(/\d+/)[0] ` + test)
			for device, width := range map[string]int64{"desktop": 1280, "phone": 360} {
				b.do(chromedp.EmulateViewport(width, 720))
				b.until("document.documentElement.scrollWidth <= innerWidth")
				b.photograph(name + "-" + device + "-" + scheme)
			}
		}
	}
}

func (b browser) showsMarkupAsText() {
	const markup = `"></title></pre><img id=stray src=x><script>throw 1</script>`
	odd := trigger.Target{Repo: trigger.Repo{ID: 99, Owner: markup, Name: markup}, Issue: 1}
	rec := halted(newRun(markup+strings.Repeat("W", 120), 30, 0, 1, 0), markup, "`"+markup+"` "+markup)
	rec.PRD.Stories[0].ID, rec.PRD.Stories[0].Title, rec.State.Branch.Name, rec.State.Halt.Output = markup, markup, markup, markup
	b.tell(odd, saved(rec), event.Event{Kind: event.StepStarted, Story: markup, Step: event.Gates},
		event.Event{Kind: event.GateEnded, Story: markup, Gate: &record.Gate{Name: markup, Cmd: markup, Output: markup}},
		event.Event{Kind: event.StoryBlocked, Story: markup, Text: markup})
	b.do(chromedp.EmulateViewport(360, 720))
	for path, parts := range map[string][]string{"/": {"runs"}, "/runs/" + odd.Key(): {"summary", "log", "stories", "timeline"}} {
		b.do(chromedp.Navigate(b.url + path))
		for _, id := range parts {
			b.sees(id, markup)
		}
		b.until(`!document.getElementById("stray") && document.documentElement.scrollWidth <= innerWidth`)
	}
}

func (b browser) watchesAndStopsARun() {
	b.do(chromedp.Navigate(b.url+shopPage), chromedp.Click(chromedp.CSS("summary")))
	b.tell(shop, event.Event{Kind: event.Activity, Story: "US-003", Text: "Edit discount/expiry.go"},
		event.Event{Kind: event.StepStarted, Story: "US-003", Attempt: 1, Step: event.Proof})
	b.sees("log", "Edit discount/expiry.go")
	b.sees("timeline", "proof")
	b.sees("stories", "in progress")
	b.until(`document.querySelector("details").open && document.activeElement.matches("summary")`)
	b.until(`log.scrollTop > 0 && log.scrollHeight - log.scrollTop - log.clientHeight < 2`)

	b.press("stop")
	b.sees("asked", "asked to stop")
	b.tell(shop, saved(halted(newRun("Discount codes at checkout", 24, 2, 4, 3.41), record.HaltStopped, "The run was stopped.")))
	b.sees("summary", "The run was stopped.")
	b.until(`!document.getElementById("stop") && !location.search`)
	b.press("retry")
	b.sees("asked", "asked to retry")
	if orders := b.queued(); len(orders) != 2 || orders[0].Kind != trigger.OperatorStop || orders[1].Kind != trigger.OperatorRetry {
		b.Errorf("the buttons queued %+v", orders)
	}
}
