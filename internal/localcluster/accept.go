package localcluster

import (
	"errors"
	"fmt"

	"github.com/tender/tender/offers"
	"github.com/tender/tender/protos"
)

func (m *master) accept(f *framework, call *protos.Call_Accept) {
	list, err := m.acceptable(f, call.OfferIDs)
	if err != nil {
		m.dropAccept(f, call, err)
		return
	}
	c, a := list[0].claim, list[0].agent
	var left offers.Resources
	for _, o := range list {
		m.withdraw(o)
		left = left.Add(o.resources)
	}
	offered := left
	for _, operation := range call.Operations {
		if operation.Type == protos.Offer_Operation_LAUNCH {
			left = m.launchAll(c, a, operation.Launch.GetTaskInfos(), left)
		} else if left, err = m.convert(c, a, &operation, left); err != nil {
			// Mesos does not tell the framework either.
			m.log.Warn("dropping an operation", "framework", f.id, "agent", a.id, "operation", operation.Type.String(), "error", err)
		}
	}
	m.giveBack(c, a, left)
	// What the operations made was not refused.
	m.addFilter(c, a, left.Sub(left.Sub(offered)), call.Filters)
}

func (m *master) acceptable(f *framework, ids []protos.OfferID) ([]*offer, error) {
	if len(ids) == 0 {
		return nil, errors.New("the call names no offer")
	}
	var list []*offer
	seen := map[*offer]bool{}
	for _, id := range ids {
		o := m.offers[id.Value]
		list = append(list, o)
		switch {
		case o == nil:
			return nil, fmt.Errorf("offer %s is no longer valid", id.Value)
		case seen[o]:
			return nil, fmt.Errorf("offer %s is named twice", o.id)
		case o.claim.framework != f:
			return nil, fmt.Errorf("offer %s was made to another framework", o.id)
		case o.claim != list[0].claim:
			return nil, fmt.Errorf("offers to the roles %s and %s cannot be used together", list[0].claim.role, o.claim.role)
		case o.agent != list[0].agent:
			return nil, fmt.Errorf("offers of the agents %s and %s cannot be used together", list[0].agent.id, o.agent.id)
		}
		seen[o] = true
	}
	return list, nil
}

// dropAccept also takes back, without a filter, those of the offers that were good.
func (m *master) dropAccept(f *framework, call *protos.Call_Accept, cause error) {
	for _, id := range call.OfferIDs {
		if o := m.offers[id.Value]; o != nil {
			m.discard(o)
		}
	}
	for _, operation := range call.Operations {
		if operation.Type != protos.Offer_Operation_LAUNCH {
			continue
		}
		for _, info := range operation.Launch.GetTaskInfos() {
			f.sendStatus(masterStatus(info.TaskID, new(info.AgentID), f.orLost(protos.TASK_DROPPED),
				protos.REASON_INVALID_OFFERS, "Task launched with invalid offers: "+cause.Error()))
		}
	}
}

// launchAll returns what is left. One malformed resource fails every task of
// the operation; any other fault fails only its own task.
func (m *master) launchAll(c *claim, a *agent, infos []protos.TaskInfo, left offers.Resources) offers.Resources {
	malformed := validateResources(infos)
	for i := range infos {
		info := &infos[i]
		var wanted offers.Resources
		err := malformed
		if err == nil {
			err = validateTask(info, c, a)
		}
		if err == nil {
			wanted, err = a.wantedBy(info)
		}
		if err == nil && !left.Contains(wanted) {
			err = fmt.Errorf("the task needs %v, but the offers have only %v left", wanted, left)
		}
		if err != nil {
			c.framework.sendStatus(masterStatus(info.TaskID, new(info.AgentID), protos.TASK_ERROR, protos.REASON_TASK_INVALID, err.Error()))
			continue
		}
		left = left.Sub(wanted)
		m.launch(c, a, info, wanted)
	}
	return left
}
