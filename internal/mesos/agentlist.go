package mesos

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/tender/tender/protos"
)

// ErrNotAllowed means that the master does not let Tender list its agents, or all that they have for it.
var ErrNotAllowed = errors.New("not allowed")

// Agents asks the subscription's master for its agents, and gives them as far as Tender can use them.
func (s *Subscription) Agents() (*protos.MasterResponse_GetAgents, error) {
	list, err := s.getAgents()
	if err == nil {
		err = s.checkRolesShown()
	}
	if r, ok := errors.AsType[*refusal](err); ok && (r.status == http.StatusUnauthorized || r.status == http.StatusForbidden) {
		err = fmt.Errorf("%w: %w", ErrNotAllowed, err)
	}
	if err != nil {
		return nil, fmt.Errorf("listing the agents of master %s: %w", s.endpoint.Host, err)
	}
	for i := range list.Agents {
		s.narrow(&list.Agents[i])
	}
	return list, nil
}

func (s *Subscription) getAgents() (*protos.MasterResponse_GetAgents, error) {
	reply, err := s.ask(protos.MasterCall_GET_AGENTS)
	if err != nil {
		return nil, err
	}
	if reply.GetAgents == nil {
		return nil, errors.New("the reply holds no list")
	}
	return reply.GetAgents, nil
}

// checkRolesShown asks whether the list can be believed. Without a word, Mesos leaves out of it what is
// reserved for a role that the caller may not view, and a volume that is left out would seem destroyed.
// It has no such gaps if GET_ROLES, which is filtered alike, has all the framework's roles.
func (s *Subscription) checkRolesShown() error {
	// Nothing is reserved for "*".
	roles := slices.DeleteFunc(slices.Clone(s.client.framework.Roles), func(role string) bool { return role == "*" })
	if len(roles) == 0 || s.rolesShown.Load() {
		return nil
	}
	reply, err := s.ask(protos.MasterCall_GET_ROLES)
	if err != nil {
		return err
	}
	for _, role := range roles {
		if !slices.ContainsFunc(reply.GetRoles.GetRoles(), func(r protos.Role) bool { return r.Name == role }) {
			return fmt.Errorf("%w to view role %q, whose reservations the list would lack: add it to the master's view_roles ACL", ErrNotAllowed, role)
		}
	}
	s.rolesShown.Store(true)
	return nil
}

// narrow takes out what would be counted as room, and never be used.
func (s *Subscription) narrow(agent *protos.MasterResponse_GetAgents_Agent) {
	// An agent in another region than the master's is offered only to REGION_AWARE frameworks.
	if region := regionOf(agent.AgentInfo.Domain); region != "" && s.region != "" && region != s.region {
		agent.Active = false
	}
	// Revocable resources are not offered to Tender, and it takes no disk but the agent's root one.
	unusable := func(r protos.Resource) bool { return r.Revocable != nil || r.Disk.GetSource() != nil }
	agent.TotalResources = slices.DeleteFunc(agent.TotalResources, unusable)
	agent.AllocatedResources = slices.DeleteFunc(agent.AllocatedResources, unusable)
}

func regionOf(domain *protos.DomainInfo) string {
	return domain.GetFaultDomain().GetRegion().Name
}

// ask makes a call of the operator API that has no arguments.
func (s *Subscription) ask(kind protos.MasterCall_Type) (*protos.MasterResponse, error) {
	ctx, cancel := context.WithTimeout(s.ctx, s.client.timing.call)
	defer cancel()
	call, err := (&protos.MasterCall{Type: kind}).Marshal()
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
	return &reply, nil
}
