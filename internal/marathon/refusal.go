package marathon

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/convert"
)

// Refusal is the body of every answer that is no success.
type Refusal struct {
	Status      int            `json:"-"`
	Message     string         `json:"message"`
	Details     []detail       `json:"details,omitempty"`
	Deployments []identifiable `json:"deployments,omitempty"`
}

type detail struct {
	Path   string   `json:"path"`
	Errors []string `json:"errors"`
}

type identifiable struct {
	ID string `json:"id"`
}

func (r *Refusal) Error() string { return r.Message }

// RefusalOf says one of Tender's problems in Marathon's terms.
func RefusalOf(p client.Problem) *Refusal {
	r := &Refusal{Status: p.Status, Message: p.Detail}
	switch p.Status {
	case http.StatusPreconditionFailed: // another write came between this one's reading and its change
		r.Status = http.StatusConflict
	case http.StatusUnprocessableEntity:
		r.Message = "Object is not valid"
		if len(p.Errors) == 0 {
			p.Errors = []client.Fault{{Message: p.Detail}}
		}
		for _, fault := range p.Errors {
			r.Details = append(r.Details, detail{pathOf(fault.Location), []string{fault.Message}})
		}
		// Many clients show only the message.
		r.Message += fmt.Sprintf(": %s: %s", r.Details[0].Path, r.Details[0].Errors[0])
	}
	return r
}

var pathSpelling = strings.NewReplacer(".", "/", "[", "(", "]", ")")

func pathOf(key string) string { return "/" + pathSpelling.Replace(key) }

func refusef(status int, format string, args ...any) *Refusal {
	return &Refusal{Status: status, Message: fmt.Sprintf(format, args...)}
}

func invalid(key, format string, args ...any) error {
	return &convert.Note{Key: key, Cause: fmt.Sprintf(format, args...)}
}

func notJSON(cause error) error {
	r := refusef(http.StatusBadRequest, "Invalid JSON")
	r.Details = []detail{{"/", []string{cause.Error()}}}
	return r
}

func noApp(id string) error { return refusef(http.StatusNotFound, "App '%.200s' does not exist", id) }

// maxWarnings keeps the header within what proxies take.
const maxWarnings = 12

// refuseNotes makes what cannot be carried over an error, if the caller has asked for that.
func (c *call) refuseNotes(notes []*convert.Note) error {
	if !c.strict {
		return nil
	}
	faults := make([]error, len(notes))
	for i, note := range notes {
		faults[i] = note
	}
	return errors.Join(faults...)
}

// warn names what was not carried over. It is not in the body, as clients refuse keys that they do not know.
func (c *call) warn(notes []*convert.Note) {
	for i, note := range notes {
		text := fmt.Sprintf("%.200s: %.300s", pathOf(note.Key), note.Cause)
		if i == maxWarnings {
			text = fmt.Sprintf("and %d more, which 'tender import marathon' lists", len(notes)-i)
		} else if i > maxWarnings {
			return
		}
		c.w.Header().Add("Warning", "299 - "+strconv.QuoteToASCII(text))
		c.log.Warn("an app was not carried over whole", "user", c.by.User, "note", text)
	}
}
