package mesos

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/tender/tender/protos"
)

const maxRedirects = 5

// findLeader sends SUBSCRIBE along the redirects. It returns the stream and, even
// with an error, the endpoint that it asked last.
//
// A master that ZooKeeper names as elected may not know so yet. It then points at
// the old leader, which may hang, so its redirect is not followed.
func (c *Client) findLeader(ctx context.Context, at *url.URL, elected bool) (*http.Response, *url.URL, error) {
	call := protos.Call{
		Type: protos.Call_SUBSCRIBE, FrameworkID: c.framework.ID,
		Subscribe: &protos.Call_Subscribe{FrameworkInfo: c.framework},
	}
	body, err := call.Marshal()
	if err != nil {
		return nil, at, err
	}
	listed := append([]*url.URL{at}, c.masters...)
	for range maxRedirects {
		resp, err := post(ctx, c.transport, at, c.credentials.sign(protobufHeader()), body)
		if err != nil {
			return nil, at, err
		}
		if resp.StatusCode == http.StatusOK && resp.Header.Get(streamIDHeader) != "" {
			return resp, at, nil
		}
		next, err := c.redirection(resp, at)
		if err == nil {
			err = c.credentials.checkRedirect(at, next, listed)
		}
		if err == nil && elected {
			err = fmt.Errorf("it leads according to ZooKeeper, and still redirects to %.200q", c.credentials.conceal(next.Host))
		}
		if err != nil {
			return nil, at, err
		}
		at = next
	}
	return nil, at, fmt.Errorf("still no leader after %d redirects; an election may be under way", maxRedirects)
}

// redirection closes an answer that is no stream and returns where it points.
func (c *Client) redirection(resp *http.Response, from *url.URL) (*url.URL, error) {
	defer resp.Body.Close()
	switch resp.StatusCode {
	case http.StatusTemporaryRedirect:
		// Mesos leaves the scheme out, which keeps that of the request.
		location := resp.Header.Get("Location")
		to, err := from.Parse(location)
		if err != nil || location == "" || !isHTTP(to) {
			return nil, fmt.Errorf("redirected to %.200q, which is no master's address", c.credentials.conceal(location))
		}
		return to, nil
	case http.StatusOK:
		return nil, errors.New("answered without a " + streamIDHeader + " header; check that this is a Mesos master")
	default:
		return nil, readRefusal(resp)
	}
}
