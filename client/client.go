// Package client calls a Tender server's HTTP API, and holds the types that the
// API sends. A request that the server refuses gives a [*Problem]; one that
// gets no answer gives a [*url.Error].
package client

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// Client calls one server, or the replicas of a set. It is safe for concurrent use.
type Client struct {
	base    string // all addresses, for errors
	servers *servers
	http    *http.Client
	token   string
}

// Option sets up a Client.
type Option func(*Client)

// WithToken sends a token, as made by "tender token", with every request.
func WithToken(token string) Option {
	return func(c *Client) { c.token = token }
}

// WithCA trusts these authorities, in place of the system's, for an https address.
func WithCA(pool *x509.CertPool) Option {
	return func(c *Client) {
		c.http.Transport = &http.Transport{
			Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{RootCAs: pool},
			TLSHandshakeTimeout: 10 * time.Second, IdleConnTimeout: 90 * time.Second,
		}
	}
}

// WithTransport sends requests through transport. It replaces WithCA.
func WithTransport(transport http.RoundTripper) Option {
	return func(c *Client) { c.http.Transport = transport }
}

// New returns a client for the server at addr, such as "http://127.0.0.1:7050".
// Without a scheme, addr is taken as http. New does not connect.
//
// For replicas, addr has several addresses separated by commas. A request then goes
// to one that answers, but no write that may have had an effect is sent again.
func New(addr string, options ...Option) (*Client, error) {
	bases, err := parseAddresses(addr)
	if err != nil {
		return nil, err
	}
	c := &Client{
		base: strings.Join(bases, ","), servers: &servers{bases: bases},
		http: &http.Client{
			Timeout: 2 * time.Minute,
			// Following one could turn a write into a read that seems to succeed.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}
	for _, option := range options {
		option(c)
	}
	if strings.ContainsFunc(c.token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, errors.New("the token has a space, a line break or another character that no token has")
	}
	return c, nil
}

// request is one call of the API.
type request struct {
	method, path            string
	query                   url.Values
	ifMatch, idempotencyKey string
	body                    any    // sent as JSON
	raw                     []byte // or else sent as it is
}

// call sends r and decodes the reply as a T.
func call[T any](ctx context.Context, c *Client, r request) (T, error) {
	resp, err := c.send(ctx, r)
	if err != nil {
		var none T
		return none, err
	}
	defer resp.Body.Close()
	return decode[T](c, r, resp)
}

func decode[T any](c *Client, r request, resp *http.Response) (T, error) {
	var reply T
	data, err := io.ReadAll(resp.Body)
	if err != nil {
		return reply, &url.Error{Op: r.method, URL: c.base + r.path, Err: err}
	}
	mediaType, _, _ := strings.Cut(resp.Header.Get("Content-Type"), ";")
	switch {
	case (resp.StatusCode == http.StatusAccepted || resp.StatusCode == http.StatusNoContent) && len(data) == 0:
		return reply, nil
	case resp.StatusCode < 300 && mediaType == "application/json":
		err = json.Unmarshal(data, &reply)
	case mediaType == "application/problem+json":
		problem := &Problem{Status: resp.StatusCode, Detail: resp.Status}
		if err = json.Unmarshal(data, problem); err == nil {
			return reply, problem
		}
	case resp.StatusCode == http.StatusBadRequest && bytes.Contains(data, []byte("HTTPS server")): // net/http's own words
		return reply, fmt.Errorf("the server at %s speaks TLS: start its address with https://", c.base)
	default:
		return reply, fmt.Errorf("%s answered %q, and not as a Tender server does: check the address", c.base, resp.Status)
	}
	if err != nil {
		return reply, fmt.Errorf("reading the reply of %s%s: %w", c.base, r.path, err)
	}
	return reply, nil
}

func (c *Client) send(ctx context.Context, r request) (*http.Response, error) {
	var body bytes.Buffer
	body.Write(r.raw)
	if r.body != nil {
		enc := json.NewEncoder(&body)
		enc.SetEscapeHTML(false) // shell commands are full of < > &, and a job's size is limited
		if err := enc.Encode(r.body); err != nil {
			return nil, err
		}
	}
	return c.ask(ctx, r, body.Bytes())
}

func (c *Client) sendTo(ctx context.Context, base string, r request, body []byte) (*http.Response, error) {
	target := base + r.path
	if len(r.query) > 0 {
		target += "?" + r.query.Encode()
	}
	req, err := http.NewRequestWithContext(ctx, r.method, target, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if r.body != nil {
		req.Header.Set("Content-Type", "application/json")
	} else if r.raw != nil {
		req.Header.Set("Content-Type", "application/octet-stream")
	}
	if r.idempotencyKey != "" {
		req.Header.Set("Idempotency-Key", r.idempotencyKey)
	}
	if r.ifMatch != "" {
		req.Header.Set("If-Match", r.ifMatch)
	}
	if c.token != "" {
		req.Header.Set("Authorization", "Bearer "+c.token)
	}
	return c.http.Do(req)
}

// stream is send for a reply of a media type that may take any time.
func (c *Client) stream(ctx context.Context, r request, mediaType string) (*http.Response, error) {
	patient := *c
	patient.http = new(*c.http)
	patient.http.Timeout = 0
	resp, err := patient.send(ctx, r)
	if err != nil || strings.HasPrefix(resp.Header.Get("Content-Type"), mediaType) {
		return resp, err
	}
	defer resp.Body.Close()
	if _, err := decode[struct{}](c, r, resp); err != nil {
		return nil, err
	}
	return nil, fmt.Errorf("%s sent no %s: check the address", c.base, mediaType)
}

// gather reads every page of a list.
func gather[Page, Item any](ctx context.Context, c *Client, path string, query url.Values, open func(Page) ([]Item, string)) ([]Item, error) {
	all := []Item{}
	for {
		page, err := call[Page](ctx, c, request{method: http.MethodGet, path: path, query: query})
		if err != nil {
			return nil, err
		}
		items, next := open(page)
		all = append(all, items...)
		if next == "" {
			return all, nil
		}
		query.Set("after", next)
	}
}

// segment makes name one segment of a path, even if it is "." or "..".
func segment(name string) string {
	if strings.Trim(name, ".") == "" {
		return strings.Repeat("%2E", len(name))
	}
	return url.PathEscape(name)
}
