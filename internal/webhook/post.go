package webhook

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/tender/tender/client"
)

const longestAnswer = 64 << 10

type payload struct {
	Type      string       `json:"type"`
	Timestamp time.Time    `json:"timestamp"`
	Data      client.Event `json:"data"`
}

// post makes one attempt. It uses no http.Client, which would follow redirects
// and put the URL in its errors.
func (h Hook) post(ctx context.Context, transport http.RoundTripper, e client.Event) error {
	body, err := json.Marshal(payload{Type: e.Type, Timestamp: e.Time, Data: e})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, h.timeout, fmt.Errorf("no answer within %v", h.timeout))
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, h.url.String(), bytes.NewReader(body))
	if err != nil {
		return errors.New("the URL cannot be requested")
	}
	// The time keeps IDs apart when another server, or a restored one, uses the same number.
	id := fmt.Sprintf("evt_%d_%d", e.Seq, e.Time.UnixNano())
	timestamp := strconv.FormatInt(time.Now().Unix(), 10)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "tender")
	request.Header.Set("Webhook-Id", id)
	request.Header.Set("Webhook-Timestamp", timestamp)
	request.Header.Set("Webhook-Signature", sign(h.key, id, timestamp, body))
	if user := h.url.User; user != nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}

	response, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, longestAnswer) // only so that the connection is used again
	switch status := response.StatusCode; status / 100 {
	case 2:
		return nil
	case 3:
		return fmt.Errorf("the answer was %d, and redirects are not followed; put the new URL in the webhooks file", status)
	default:
		return fmt.Errorf("the answer was %d %s", status, http.StatusText(status))
	}
}

func sign(key []byte, id, timestamp string, body []byte) string {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(id + "." + timestamp + "."))
	mac.Write(body)
	return "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
}
