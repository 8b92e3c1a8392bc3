package dashboard

import (
	"context"
	"flag"
	"fmt"
	"net/url"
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
	"ralph/internal/server/hold"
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
	s := startSite(t, t.TempDir(), true)
	ctx, cancel := context.WithTimeout(context.Background(), 8*time.Minute)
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
	b.fillLedger()
	b.followsALinkByKeyboard()
	b.fillFailures()
	b.site = startSite(t, b.dir, true)
	b.tell(shop, saved(newRun("Discount codes at checkout", 24, 2, 4, 3.41)), event.Event{Kind: event.StepStarted, Story: "US-003", Attempt: 1, Step: event.Session, Text: "Refuse expired codes"})
	b.keepsTheFilterWhenSigningIn()
	b.saysWhyAStoryFailed()
	b.addsUpTheDay()
	b.looksRight()
	b.showsWhatNeedsAPerson()
	b.showsMarkupAsText()
	b.watchesAndStopsARun()
}

func (b browser) keepsTheFilterWhenSigningIn() {
	b.do(chromedp.Navigate(b.url + "/?repo=acme/billing&q=%2311"))
	b.until(`document.activeElement.id === "token"`)
	b.do(chromedp.KeyEvent(token + kb.Enter))
	b.sees("runs", "Abandoned")
	b.until(`document.querySelectorAll(".runs tbody tr").length === 1 && q.value === "#11" && !needy.textContent.trim()`)
}

func (b browser) saysWhyAStoryFailed() {
	b.do(chromedp.Navigate(b.url + "/runs/" + search.Key()))
	b.until(`!log.textContent.includes("search/query.go")`)
	b.press("story-US-001")
	for id, text := range map[string]string{
		"why": "The review still fails", "findings": "search/query.go:12", "measured": "A number finds its order", "change": "WHERE number", "log": "Edit search/query.go",
	} {
		b.sees(id, text)
	}
	b.sees("timeline", ".github/workflows/ci.yml")
	b.sees("timeline", "got 0 orders, want 1")
	b.until(`[...timeline.querySelectorAll(".steps .mark")].map((m) => m.ariaLabel).join() === "failed,interrupted,ended,failed,ended,ended,failed,ended"`)
}

func (b browser) addsUpTheDay() {
	b.do(chromedp.Navigate(b.url + "/spend"))
	b.sees("total", "$7.99 (estimated) + unknown")
	for _, table := range []string{"by-run", "by-role"} {
		b.until(`[...document.querySelectorAll("#` + table + ` td")].reduce((sum, td) => sum + Number(td.textContent.replace(/\D/g, "")), 0) === 799`)
	}
	b.until(`document.querySelector("#by-run tr:last-child td").textContent === "unknown" && !spend.innerText.includes("$0.00")`)
}

func (b browser) showsWhatNeedsAPerson() {
	outage := record.Halt{Reason: record.HaltAccount, Provider: "anthropic", Message: "The key was refused."}
	outage, _, err := hold.Holds{Redis: b.cfg.Redis}.Put(b.ctx, outage)
	if err != nil {
		b.Fatal(err)
	}
	held := newRun("Held", 5, 0, 1, 0)
	held.State.Halt = &outage
	b.tell(target("shop", 70), saved(held))
	b.do(chromedp.EmulateViewport(360, 720), chromedp.Navigate(b.url+"/"))
	b.sees("needy", "US-002: The agent has a question.")
	b.sees("needy", "US-001: The review still fails")
	b.photograph("held-phone")
	b.until(`needy.querySelectorAll(".need").length === 3 && needy.querySelector("a[href$='/billing/pull/113']") && needy.getBoundingClientRect().top < 360`)
	b.until(`document.body.innerText.split("The key was refused.").length === 2 && runs.querySelector("a").textContent.startsWith("Discount")`)

	b.press("needy-" + billing.Key())
	b.sees("needs", longQuestion)
	b.until(`!document.getElementById("retry") && text.required`)
	b.do(chromedp.SendKeys(chromedp.CSS("#text"), "Per line"))
	changed := asking()
	changed.State.Request.Title = "Round VAT on each line"
	b.tell(billing, saved(changed))
	b.sees("summary", "Round VAT on each line")
	b.press("send")
	b.sees("asked", "waits for a worker")
	order := b.lastOrder(trigger.OperatorRetry, "Per line")
	b.tell(billing, event.Event{Kind: event.Ordered, Order: &event.Order{ID: order.Delivery, Refusal: "The issue is closed."}})
	b.sees("asked", "The issue is closed.")

	b.do(chromedp.Navigate(b.url+"/runs/"+search.Key()), chromedp.Click(chromedp.CSS("form[action$=skip] button")))
	b.sees("asked", "waits")
	b.lastOrder(trigger.OperatorSkip, "US-001")
	b.do(chromedp.Navigate(b.url + "/runs/4-60"))
	b.sees("needs", "US-002 Apply a code to the total")
	b.do(chromedp.Click(chromedp.CSS("form[action$=approve] button")))
	b.sees("asked", "waits")
	if at := b.lastOrder(trigger.OperatorApprove, "").At; !at.Equal(proposed) {
		b.Errorf("the approval is for the proposal of %s", at)
	}
}

func (b browser) lastOrder(kind trigger.Kind, text string) trigger.Event {
	b.Helper()
	orders := b.queued()
	e := orders[len(orders)-1]
	if e.Kind != kind || e.Text != text {
		b.Errorf("the last order is %+v, want %s with %q", e, kind, text)
	}
	return e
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
	for name, path := range map[string]string{
		"runs": "/", "run": shopPage, "question": "/runs/7-112", "plan": "/runs/4-60", "story": "/runs/4-51/story?id=US-001", "spend": "/spend",
	} {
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
	ended := rec.EndAttempt(markup, 0)
	ended.Reject(record.Result{Review: &record.Review{
		Criteria: []record.Criterion{{Text: markup}}, Findings: []record.Finding{{Severity: markup, File: markup, Title: markup, Detail: markup}},
	}}, 0)
	b.tell(odd, saved(rec), event.Event{Kind: event.StepStarted, Story: markup, Step: event.Gates},
		event.Event{Kind: event.GateEnded, Story: markup, Gate: &record.Gate{Name: markup, Cmd: markup, Output: markup}},
		event.Event{Kind: event.StoryBlocked, Story: markup, Text: markup, Ending: &event.Ending{Story: markup, Output: markup, Diff: markup}})
	b.do(chromedp.EmulateViewport(360, 720))
	for path, parts := range map[string][]string{
		"/": {"runs", "needy"}, "/runs/" + odd.Key(): {"summary", "log", "stories", "timeline"},
		"/runs/" + odd.Key() + "/story?id=" + url.QueryEscape(markup): {"summary", "findings", "timeline", "change"},
	} {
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
	b.sees("asked", "waits for a worker")
	b.until(`!getSelection().selectAllChildren(document.querySelector("h1 bdi"))`)
	b.tell(shop, event.Event{Kind: event.Ordered, Order: &event.Order{ID: b.lastOrder(trigger.OperatorStop, "").Delivery}})
	b.tell(shop, saved(halted(newRun("Discount codes at checkout", 24, 2, 4, 3.41), record.HaltStopped, "The run was stopped.")))
	b.sees("summary", "The run was stopped.")
	b.until(`!document.getElementById("stop") && !location.search && String(getSelection()) === "Discount codes at checkout"`)
	b.press("retry")
	b.sees("asked", "waits for a worker")
	b.lastOrder(trigger.OperatorRetry, "")
}
