package mesos

import (
	"bytes"
	"context"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const (
	protobufType = "application/x-protobuf"
	dialTimeout  = 5 * time.Second
)

// newTransport returns a transport that is used without an http.Client, so no
// redirect is followed behind the caller's back.
func newTransport(idlePerHost int, ca *x509.CertPool) *http.Transport {
	return &http.Transport{
		DialContext: (&net.Dialer{Timeout: dialTimeout}).DialContext,
		DialTLSContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			return dialTLS(ctx, address, ca)
		},
		MaxIdleConns:        256,
		MaxIdleConnsPerHost: idlePerHost,
		IdleConnTimeout:     30 * time.Second,
	}
}

func protobufHeader() http.Header {
	return http.Header{"Content-Type": {protobufType}, "Accept": {protobufType}, "User-Agent": {"tender"}}
}

// post sends body at most once. The request has no GetBody, without which
// net/http cannot repeat it on another connection.
func post(ctx context.Context, t *http.Transport, to *url.URL, header http.Header, body []byte) (*http.Response, error) {
	req := http.Request{
		Method: http.MethodPost, URL: to, Header: header,
		Body: io.NopCloser(bytes.NewReader(body)), ContentLength: int64(len(body)),
	}
	return t.RoundTrip(req.WithContext(ctx))
}

// refusal is an answer with another status than the one hoped for.
type refusal struct {
	status int
	text   string
	sent   credentials
}

func readRefusal(resp *http.Response) *refusal {
	// The status is the answer. Whatever part of the text arrives only explains it.
	text, _ := io.ReadAll(io.LimitReader(resp.Body, 1<<10))
	principal, secret, _ := resp.Request.BasicAuth()
	return &refusal{resp.StatusCode, strings.TrimSpace(string(text)), credentials{principal, secret}}
}

func (r *refusal) Error() string {
	status := fmt.Sprintf("answered %d %s", r.status, http.StatusText(r.status))
	switch {
	case r.status == http.StatusUnauthorized:
		return status + ": " + r.sent.advice()
	case r.text == "":
		return status
	default:
		return fmt.Sprintf("%s: %q", status, r.sent.conceal(r.text))
	}
}

// readReply returns the body of a 200, and closes it in any case.
func readReply(resp *http.Response, limit int64) ([]byte, error) {
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, readRefusal(resp)
	}
	body, err := io.ReadAll(io.LimitReader(resp.Body, limit+1))
	if int64(len(body)) > limit {
		return nil, fmt.Errorf("the reply is over the limit of %d MiB", limit>>20)
	}
	return body, err
}
