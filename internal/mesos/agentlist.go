package mesos

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/tender/tender/protos"
)

// ErrNotAllowed means that the master does not let Tender list its agents.
var ErrNotAllowed = errors.New("not allowed")

// Agents asks the subscription's master for its agents.
func (s *Subscription) Agents() (*protos.MasterResponse_GetAgents, error) {
	agents, err := s.getAgents()
	if r, ok := errors.AsType[*refusal](err); ok && (r.status == http.StatusUnauthorized || r.status == http.StatusForbidden) {
		err = fmt.Errorf("%w: %w", ErrNotAllowed, err)
	}
	if err != nil {
		return nil, fmt.Errorf("listing the agents of master %s: %w", s.endpoint.Host, err)
	}
	return agents, nil
}

func (s *Subscription) getAgents() (*protos.MasterResponse_GetAgents, error) {
	ctx, cancel := context.WithTimeout(s.ctx, s.client.timing.call)
	defer cancel()
	call, err := (&protos.MasterCall{Type: protos.MasterCall_GET_AGENTS}).Marshal()
	if err != nil {
		return nil, err
	}
	operatorAPI := *s.endpoint
	operatorAPI.Path = strings.TrimSuffix(operatorAPI.Path, "/scheduler")
	resp, err := post(ctx, s.client.transport, &operatorAPI, s.client.credentials.sign(protobufHeader()), call)
	if err != nil {
		return nil, err
	}
	body, err := readReply(resp, maxMessage)
	if err != nil {
		return nil, err
	}
	var reply protos.MasterResponse
	if err := reply.Unmarshal(body); err != nil {
		return nil, fmt.Errorf("garbled reply: %w", err)
	}
	if reply.GetAgents == nil {
		return nil, errors.New("the reply holds no list")
	}
	return reply.GetAgents, nil
}
