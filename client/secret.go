package client

import (
	"context"
	"net/http"
	"net/url"
	"time"
)

// MaxSecretBytes is the size of the largest value of a secret.
const MaxSecretBytes = 64 << 10

// Secret is all that the API tells of a stored secret. No route gives its value.
type Secret struct {
	Name    string    `json:"name"`
	Owner   string    `json:"owner" doc:"The user whose jobs may use it."`
	Updated time.Time `json:"updated"`
	By      string    `json:"by" doc:"The user who last set it."`
}

// SecretList is one page of secrets, by owner and name.
type SecretList struct {
	Secrets []Secret `json:"secrets"`
	Next    string   `json:"next,omitempty" doc:"Pass as ?after= for the next page."`
}

func secretPath(name string) string { return "/v1/secrets/" + segment(name) }

func ownerQuery(owner string) url.Values {
	if owner == "" {
		return url.Values{}
	}
	return url.Values{"owner": {owner}}
}

// SetSecret stores a value for the jobs of an owner, where "" is the caller.
func (c *Client) SetSecret(ctx context.Context, owner, name string, value []byte) (Secret, error) {
	return call[Secret](ctx, c, request{method: http.MethodPut, path: secretPath(name), query: ownerQuery(owner), raw: value})
}

// DeleteSecret removes a secret that no job uses. The owner "" is the caller.
func (c *Client) DeleteSecret(ctx context.Context, owner, name string) error {
	_, err := call[struct{}](ctx, c, request{method: http.MethodDelete, path: secretPath(name), query: ownerQuery(owner)})
	return err
}

// Secrets lists an owner's secrets. With "", an admin gets everybody's and others their own.
func (c *Client) Secrets(ctx context.Context, owner string) ([]Secret, error) {
	return gather(ctx, c, "/v1/secrets", ownerQuery(owner), func(l SecretList) ([]Secret, string) { return l.Secrets, l.Next })
}
