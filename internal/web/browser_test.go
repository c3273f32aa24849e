//go:build ci

package web_test

import (
	"context"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// browser is Debian's Chromium on a site. Any error on its console fails the test, but for one that has an expected text.
type browser struct {
	site
	ctx context.Context
	url string
}

func newBrowser(t *testing.T, s site, expected ...string) browser {
	server := httptest.NewServer(s.handler)
	t.Cleanup(server.Close)
	// Chromium's own sandbox does not start as root.
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath("chromium"), chromedp.NoSandbox, chromedp.WSURLReadTimeout(time.Minute))
	ctx, stop := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, _ = chromedp.NewContext(ctx)
	b, quiet := browser{s, ctx, server.URL}, make(chan struct{})
	t.Cleanup(func() { stop(); <-quiet })
	err := chromedp.Do(ctx)
	messages := chromedp.Console(ctx)
	go func() {
		defer close(quiet)
		for m, err := range messages {
			if err == nil && slices.ContainsFunc(expected, func(text string) bool { return strings.Contains(m.String(), text) }) {
				continue
			}
			if err == nil && (m.Type == chromedp.ConsoleError || m.Type == chromedp.ConsoleWarning || m.IsException()) {
				t.Errorf("on the console: %s (%s)", m, m.URL)
			}
		}
	}()
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, time.Minute)
	defer cancel()
	if err := chromedp.Do(ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

// holds waits until an expression is true, on whichever page is there by then.
func (b browser) holds(expression string) {
	b.t.Helper()
	b.until(expression, func() bool {
		yes, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool](`document.readyState === "complete" && Boolean(`+expression+")"))
		return err == nil && yes
	})
}

func (b browser) shows(selector, text string) {
	b.t.Helper()
	b.holds(fmt.Sprintf("document.querySelector(%q)?.innerText.includes(%q)", selector, text))
}

func (b browser) click(selector string) {
	b.t.Helper()
	b.shows(selector, "")
	b.do(chromedp.Click(chromedp.CSS(selector)))
}

func (b browser) signIn(path string) {
	b.do(chromedp.Navigate(b.url+path), chromedp.SendKeys(chromedp.CSS("#token"), "op-admin"+kb.Enter))
	b.shows("#top", "Sign out")
}

// edit plans a job file, and applies it.
func (b browser) edit(file, planned string) {
	b.t.Helper()
	b.shows("#plan", "Nothing happens until")
	b.do(chromedp.SetValue(chromedp.CSS("#file"), file))
	b.click("[value=plan]")
	b.shows("#plan", planned)
	b.click("#apply")
	b.shows("#notice", "Applied.")
}

func TestDeployWatchRollBackAndReadLogsInABrowser(t *testing.T) {
	t.Parallel()
	b, words := newBrowser(t, newSite(t, true)), filepath.Join(t.TempDir(), "words")
	say := func(text string) {
		if err := os.WriteFile(words, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	file := func(colour string) string {
		return fmt.Sprintf("{name: shop, instances: 2, env: {COLOUR: %s}, leave_delay: 0s, rollout: {canary: 1, min_healthy: 0s},\n"+
			"command: 'echo $COLOUR shop; until [ -s %s ]; do sleep 0.1; done; cat %[2]s; exec sleep 600'}", colour, words)
	}
	b.signIn("/")
	b.click("#start a")
	b.edit(file("blue"), "2 tasks to start")
	b.shows("h1", "healthy")

	b.click("#edit")
	b.edit(file("green"), `"green"`)
	b.click("#promote")
	b.click("dialog[open] button")
	b.shows("#cohort-2", "2 healthy")
	b.shows("h1", "healthy")

	b.click("#more summary")
	b.click("#rollback")
	b.shows("dialog", "Roll shop back to version 1?")
	b.holds(`!document.querySelector("dialog button").dispatchEvent(new MouseEvent("click", {detail: 2, bubbles: true, cancelable: true}))`)
	b.do(chromedp.KeyEvent(kb.Enter)) // a destructive question starts on its way out
	b.holds(`!document.querySelector("dialog").open`)
	if job := must(b.Job("shop")); job.Version != 2 {
		t.Fatalf("the job is at version %d without a yes", job.Version)
	}
	b.click("#more summary")
	b.click("#rollback")
	b.click("dialog[open] button")
	b.shows("#cohort-3", "2 healthy")
	b.holds(`!document.querySelector("#cohort-2")`)

	b.click("#tasks td a")
	b.shows("#log", "blue shop")
	say("<b>später</b>\n")
	b.shows("#log", "blue shop\n<b>später</b>")
	b.click("#kill")
	b.click("dialog[open] button")
	b.shows("h1", "killed")
	b.click("#sandbox .choices a:last-child")
	b.shows("#sandbox table", "stderr")
	b.click(".session button")
	b.shows("h1", "Sign in")
}

func TestAReloadSendsAFileAgainThatWasTurnedAway(t *testing.T) {
	t.Parallel()
	b := newBrowser(t, newSite(t, false), "status of 401")
	b.signIn("/new")
	b.do(chromedp.SetValue(chromedp.CSS("#file"), "{name: mine, command: x}"))
	b.revoked.Store("op-admin", true)
	b.click("[value=plan]")
	b.shows("main", "You are not signed in")
	b.revoked.Delete("op-admin")
	b.do(chromedp.Reload())
	b.shows("#plan", "mine is created")
	b.holds(`document.querySelector("#file").value === "{name: mine, command: x}"`)
}

func TestLiveUpdatesKeepWhatTheVisitorDoes(t *testing.T) {
	t.Parallel()
	b := newBrowser(t, newSite(t, false))
	var file strings.Builder
	for i := range 40 {
		fmt.Fprintf(&file, "- {name: job%d, command: x, on_demand: true}\n", 10+i)
	}
	b.apply(file.String() + "- {name: other, command: x, after: [job10]}")
	b.signIn("/jobs?sort=name")
	b.do(chromedp.KeyEvent("/" + kb.Backspace + "job")) // chromedp types the slash even if its keydown was taken
	b.shows("h1", "40 of 41")
	b.holds(`location.search === "?q=job&sort=name"`)
	b.apply("{name: job1, command: x}")
	b.shows("#job-job1", "healthy")
	b.holds(`document.activeElement.value === "job" && document.activeElement.selectionStart === 3`)

	b.holds(`(window.link = document.querySelector("#job-job30 a"), link.focus(), getSelection().selectAllChildren(link), scrollTo(0, 700), window.y = link.getBoundingClientRect().y, true)`)
	// All three rows are well above the window, whatever the font.
	b.apply("[{name: job2, command: x}, {name: job3, command: x}]")
	if err := b.Delete(t.Context(), operator, "job11", 0); err != nil {
		t.Fatal(err)
	}
	b.holds(`document.querySelector("#job-job2") && !document.querySelector("#job-job11")`)
	b.holds(`document.activeElement === link && String(getSelection()) === "job30" && Math.abs(link.getBoundingClientRect().y - y) < 2`)

	task := b.running("job1")
	b.do(chromedp.EmulateViewport(360, 700))
	for _, path := range []string{
		"/", "/jobs", "/jobs/job1", "/jobs/job1/usage", "/jobs/job1/versions", "/jobs/job1/edit", "/jobs/other/runs",
		"/tasks/" + task.ID, "/agents", "/agents/" + task.AgentID, "/queues", "/events",
	} {
		b.do(chromedp.Navigate(b.url + path))
		if width := must(chromedp.Run(b.ctx, chromedp.Evaluate[int]("document.documentElement.scrollWidth"))); width > 360 {
			t.Errorf("%s is %d wide on a phone", path, width)
		}
	}

	must(chromedp.Call(b.ctx, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true}))
	b.do(chromedp.Navigate(b.url + "/jobs/job1"))
	b.click("#scale")
	b.shows("main h1", "Scale job1")
	b.do(chromedp.SetValue(chromedp.CSS("#field"), "3"))
	b.click("main button")
	b.shows("#notice", "Scaled.")
	if instances := *must(b.Job("job1")).Spec.Instances; instances != 3 {
		t.Errorf("without the script, the job has %d instances", instances)
	}
}
