package api

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/tender/tender/client"
)

// SecretName is the parameters of the routes of one secret.
type SecretName struct {
	Name  string `path:"name"`
	Owner string `query:"owner" doc:"By default the caller. Only an admin may name another."`
}

// The value is a raw body, since a decoder's errors quote what it was given.
type setSecretRequest struct {
	SecretName
	RawBody []byte `contentType:"application/octet-stream"`
}

type secretsRequest struct {
	Page
	Owner string `query:"owner" doc:"By default the caller, or for an admin everybody."`
}

func (r routes) secrets() {
	const one = "/v1/secrets/{name}"
	set := operation("set-secret", http.MethodPut, one, "Store a secret, whose value is the body")
	set.MaxBodyBytes, set.BodyReadTimeout = client.MaxSecretBytes+1, readTimeout // huma refuses a body that reaches its limit
	huma.Register(r.api, set, func(ctx context.Context, in *setSecretRequest) (*reply[client.Secret], error) {
		return answer(r.framework.SetSecret(ctx, callerOf(ctx), in.Owner, in.Name, in.RawBody))
	})
	huma.Register(r.api, answering(http.StatusNoContent, operation("delete-secret", http.MethodDelete, one, "Remove a secret that no job uses")),
		func(ctx context.Context, in *SecretName) (*struct{}, error) {
			return accepted(r.framework.DeleteSecret(ctx, callerOf(ctx), in.Owner, in.Name))
		})
	huma.Register(r.api, operation("list-secrets", http.MethodGet, "/v1/secrets", "List secrets, without their values"),
		func(ctx context.Context, in *secretsRequest) (*reply[client.SecretList], error) {
			return answer(r.framework.Secrets(callerOf(ctx), in.Owner, in.After, in.Limit))
		})
}
