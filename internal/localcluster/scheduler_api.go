package localcluster

import (
	"net/http"

	"github.com/tender/tender/protos"
)

// endpoint answers a request itself, or returns why not.
type endpoint func(http.ResponseWriter, *http.Request) *refusal

func (e endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if refused := e(w, r); refused != nil {
		http.Error(w, refused.text, refused.status)
	}
}

func (m *master) routes() http.Handler {
	mux := http.NewServeMux()
	for _, prefix := range []string{"", "/master"} {
		mux.Handle("POST "+prefix+"/api/v1/scheduler", endpoint(m.serveScheduler))
		mux.Handle("POST "+prefix+"/api/v1", endpoint(m.serveOperator))
		mux.HandleFunc("GET "+prefix+"/health", func(http.ResponseWriter, *http.Request) {})
	}
	return mux
}

func (m *master) serveScheduler(w http.ResponseWriter, r *http.Request) *refusal {
	var call protos.Call
	if refused := readCall(w, r, &call); refused != nil {
		return refused
	}
	if fault := callFault(&call); fault != "" {
		return refuse(http.StatusBadRequest, "The %v call %s", call.Type, fault)
	}
	if call.Type == protos.Call_SUBSCRIBE {
		return m.serveSubscription(w, r, call.Subscribe)
	}
	if refused := m.call(&call, r.Header.Get("Mesos-Stream-Id")); refused != nil {
		return refused
	}
	w.WriteHeader(http.StatusAccepted)
	return nil
}

// callFault is empty for a call that is well formed.
func callFault(call *protos.Call) string {
	switch kind := call.Type; {
	case kind == protos.Call_UNKNOWN:
		return "has no type"
	case kind == protos.Call_SUBSCRIBE && call.Subscribe == nil,
		kind == protos.Call_ACCEPT && call.Accept == nil,
		kind == protos.Call_DECLINE && call.Decline == nil,
		kind == protos.Call_ACCEPT_INVERSE_OFFERS && call.AcceptInverseOffers == nil,
		kind == protos.Call_DECLINE_INVERSE_OFFERS && call.DeclineInverseOffers == nil,
		kind == protos.Call_KILL && call.Kill == nil,
		kind == protos.Call_ACKNOWLEDGE && call.Acknowledge == nil,
		kind == protos.Call_RECONCILE && call.Reconcile == nil:
		return "lacks the field of that name"
	case kind == protos.Call_SUBSCRIBE && call.FrameworkID.GetValue() != call.Subscribe.FrameworkInfo.ID.GetValue():
		return "has a framework_id that differs from framework_info.id"
	case kind != protos.Call_SUBSCRIBE && call.FrameworkID == nil:
		return "has no framework_id"
	case kind == protos.Call_ACKNOWLEDGE && len(call.Acknowledge.UUID) != 16:
		return "has a uuid that is not 16 bytes long"
	}
	return ""
}

func (m *master) serveSubscription(w http.ResponseWriter, r *http.Request, call *protos.Call_Subscribe) *refusal {
	e, refused := replyEncoding(r)
	if refused != nil {
		return refused
	}
	if len(r.Header.Values("Mesos-Stream-Id")) > 0 {
		return refuse(http.StatusBadRequest, "SUBSCRIBE must not have a Mesos-Stream-Id")
	}
	s := newStream(w, r)
	m.mu.Lock()
	if m.stopped {
		m.mu.Unlock()
		return refuse(http.StatusServiceUnavailable, "The local cluster is stopping")
	}
	f, err := m.subscribe(call, s)
	m.mu.Unlock()
	if err != nil {
		s.fail(err.Error())
	}
	if err := s.serve(r.Context(), w, e); err != nil {
		m.log.Debug("a subscription broke", "error", err)
	}
	if f != nil {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.disconnect(f, s)
	}
	return nil
}

func (m *master) call(call *protos.Call, streamID string) *refusal {
	m.mu.Lock()
	defer m.mu.Unlock()
	f := m.frameworks[call.FrameworkID.Value]
	switch {
	case f == nil:
		return refuse(http.StatusBadRequest, "Framework cannot be found")
	case f.stream == nil:
		return refuse(http.StatusForbidden, "Framework is not subscribed")
	case streamID != f.stream.id:
		return refuse(http.StatusBadRequest, "The Mesos-Stream-Id %q is not that of the framework's subscription", streamID)
	}
	switch call.Type {
	case protos.Call_TEARDOWN:
		m.removeFramework(f)
	case protos.Call_ACCEPT:
		m.accept(f, call.Accept)
	case protos.Call_DECLINE:
		m.decline(call.Decline)
	case protos.Call_ACCEPT_INVERSE_OFFERS:
		m.answerInverseOffers(protos.InverseOfferStatus_ACCEPT, call.AcceptInverseOffers.InverseOfferIDs, call.AcceptInverseOffers.Filters)
	case protos.Call_DECLINE_INVERSE_OFFERS:
		m.answerInverseOffers(protos.InverseOfferStatus_DECLINE, call.DeclineInverseOffers.InverseOfferIDs, call.DeclineInverseOffers.Filters)
	case protos.Call_REVIVE:
		m.revive(f, call.Revive.GetRoles())
	case protos.Call_SUPPRESS:
		m.suppress(f, call.Suppress.GetRoles())
	case protos.Call_KILL:
		m.kill(f, call.Kill)
	case protos.Call_ACKNOWLEDGE:
		m.acknowledge(f, call.Acknowledge)
	case protos.Call_RECONCILE:
		m.reconcile(f, call.Reconcile)
	default:
		return refuse(http.StatusNotImplemented, "The local cluster does not have the call %v", call.Type)
	}
	return nil
}
