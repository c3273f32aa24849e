package web

import (
	"cmp"
	"net/http"
	"net/url"

	"github.com/tender/tender/jobs"
)

// question is the page that comes before an action. The script shows it as a dialog.
type question struct {
	frame
	Text, Button, Back string
	Danger             bool
	Field              *field
	Changes            []jobs.Change
	// Action is where the answer goes, with all that the question was about.
	Action, Problem string
}

type field struct{ Name, Label, Type, Value, Hint string }

// notices tell what has been done. A URL names one, and so cannot put words on a page.
var notices = map[string]string{
	"apply": "Applied.", "scale": "Scaled.", "resize": "Resized.", "restart": "Restarting.", "promote": "Promoted.", "rollback": "Rolling back.",
	"pause": "Paused.", "resume": "Resumed.", "run": "The run has been asked for.", "cancel": "Cancelled.",
	"delete": "The job goes once its tasks have ended.", "kill": "The task is being killed.", "drain": "Draining.", "undrain": "The agent takes tasks again.",
}

// ask shows q or, if the request is its answer, acts. A failure shows q again.
func (v *visit) ask(q question, section string, act func() error) error {
	q.frame, q.Action = v.frame("question", section, q.Title), cmp.Or(q.Action, v.r.URL.RequestURI())
	q.Live = false
	if v.r.Method != http.MethodPost {
		return v.show(q)
	}
	err := act()
	if err == nil {
		return nil
	}
	if q.Problem = err.Error(); q.Field != nil {
		q.Field.Value = v.param(q.Field.Name)
	}
	return v.showWith(v.statusOf(err), q)
}

// done leads from an action to the page that shows it.
func (v *visit) done(to, notice string) error {
	v.redirect(to + "?" + url.Values{"done": {notice}}.Encode())
	return nil
}

// unless is done for an action that may have failed.
func (v *visit) unless(err error, to, notice string) error {
	if err != nil {
		return err
	}
	return v.done(to, notice)
}
