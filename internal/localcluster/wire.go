package localcluster

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"strconv"
	"strings"
)

// encoding is a media type that Mesos speaks.
type encoding string

const (
	jsonEncoding     encoding = "application/json"
	protobufEncoding encoding = "application/x-protobuf"

	maxCallBytes = 64 << 20
)

// message is a generated Mesos message.
type message interface {
	Marshal() ([]byte, error)
	Unmarshal([]byte) error
}

// refusal is an answer other than success.
type refusal struct {
	status int
	text   string
}

func refuse(status int, format string, args ...any) *refusal {
	return &refusal{status, fmt.Sprintf(format, args...)}
}

func (e encoding) marshal(m message) ([]byte, error) {
	if e == jsonEncoding {
		return json.Marshal(m)
	}
	return m.Marshal()
}

func (e encoding) unmarshal(data []byte, m message) error {
	if e == protobufEncoding {
		return m.Unmarshal(data)
	}
	var tree any
	if err := errors.Join(json.Unmarshal(data, m), json.Unmarshal(data, &tree)); err != nil {
		return err
	}
	return checkRequired(reflect.TypeOf(m), tree)
}

// checkRequired does for JSON what the generated code does for protobuf.
func checkRequired(t reflect.Type, tree any) error {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	switch tree := tree.(type) {
	case []any:
		for _, item := range tree {
			if item == nil {
				return errors.New("a list holds null")
			}
			if err := checkRequired(t, item); err != nil {
				return err
			}
		}
	case map[string]any:
		for field := range t.Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if tree[name] == nil && strings.Contains(field.Tag.Get("protobuf"), ",req,") {
				return fmt.Errorf("required field %q is missing", name)
			}
			if err := checkRequired(field.Type, tree[name]); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
	}
	return nil
}

// readCall wants the bare media type, as Mesos does: a charset makes it another type.
func readCall(w http.ResponseWriter, r *http.Request, call message) *refusal {
	e := encoding(r.Header.Get("Content-Type"))
	if e == "" {
		return refuse(http.StatusBadRequest, "The call has no Content-Type")
	}
	if e != jsonEncoding && e != protobufEncoding {
		return refuse(http.StatusUnsupportedMediaType, "Content-Type must be %s or %s", jsonEncoding, protobufEncoding)
	}
	data, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxCallBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return refuse(http.StatusRequestEntityTooLarge, "A call may have at most %d MiB", maxCallBytes>>20)
	}
	if err == nil {
		err = e.unmarshal(data, call)
	}
	if err != nil {
		return refuse(http.StatusBadRequest, "The body is not a call in %s: %v", e, err)
	}
	return nil
}

// replyEncoding is JSON whenever Accept allows it, however low its weight.
func replyEncoding(r *http.Request) (encoding, *refusal) {
	accept := r.Header.Get("Accept")
	if accept == "" {
		return jsonEncoding, nil
	}
	allowed := map[string]bool{}
	for item := range strings.SplitSeq(strings.ReplaceAll(accept, " ", ""), ",") {
		name, parameters, _ := strings.Cut(item, ";")
		weight, err := strconv.ParseFloat(strings.TrimPrefix(parameters, "q="), 64)
		allowed[strings.ToLower(name)] = err != nil || weight > 0
	}
	for _, e := range []encoding{jsonEncoding, protobufEncoding} {
		for _, name := range []string{string(e), "application/*", "*/*"} {
			if ok, listed := allowed[name]; ok {
				return e, nil
			} else if listed {
				break
			}
		}
	}
	return "", refuse(http.StatusNotAcceptable, "Accept must allow %s or %s", jsonEncoding, protobufEncoding)
}
