package mesos

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// credentials are what Mesos's basic authenticator asks for. Without a secret none are sent.
type credentials struct {
	principal, secret string
}

func (c credentials) check(of string) error {
	switch {
	case c.secret != "" && c.principal == "":
		return fmt.Errorf("a secret for %s is given without its principal", of)
	case c.secret != "" && strings.Contains(c.principal, ":"):
		return fmt.Errorf("the principal for %s holds a colon, which HTTP authentication does not allow; give the secret apart", of)
	default:
		return nil
	}
}

// sign adds the credentials to a header, and returns it.
func (c credentials) sign(header http.Header) http.Header {
	if c.secret != "" {
		header.Set("Authorization", "Basic "+c.encoded())
	}
	return header
}

func (c credentials) encoded() string {
	return base64.StdEncoding.EncodeToString([]byte(c.principal + ":" + c.secret))
}

// conceal takes the secret out of a server's words: a proxy may quote the request that it refuses.
func (c credentials) conceal(text string) string {
	if c.secret == "" {
		return text
	}
	return strings.NewReplacer(c.encoded(), "[secret]", c.secret, "[secret]").Replace(text)
}

// advice says what to do about a 401.
func (c credentials) advice() string {
	if c.secret == "" {
		return "it needs a principal and a secret, and Tender has none for it"
	}
	return fmt.Sprintf("it does not accept the principal %q with the secret given", c.principal)
}

// checkRedirect refuses a redirect that would show the secret, or the tasks'
// secrets in later calls, to anyone but those whom the operator chose.
func (c credentials) checkRedirect(from, to *url.URL, listed []*url.URL) error {
	switch {
	case from.Scheme == "https" && to.Scheme != "https":
		return errors.New("redirected from https to plain http, which is never followed")
	case c.secret != "" && !slices.ContainsFunc(listed, func(master *url.URL) bool { return origin(master) == origin(to) }):
		return fmt.Errorf("redirected to %.300q, which gets no credentials as it is neither a listed master nor the leader in ZooKeeper", c.conceal(origin(to)))
	default:
		return nil
	}
}
