package mesos

import (
	"testing"
	"time"

	"github.com/tender/tender/protos"
)

func subscribedBy(master protos.MasterInfo) *protos.Event {
	event := subscribed(time.Hour)
	master.Port = new(uint32(5050))
	event.Subscribed.MasterInfo = &master
	return event
}

func TestAMasterThatIsTooOldIsRefusedUntilItIsUpgraded(t *testing.T) {
	m := newMaster(t, accept)
	r := run(t, nil, m.URL)
	old := take(t, m.streams)
	old.send(subscribedBy(protos.MasterInfo{Version: new("1.4.3")}))
	old.send(rescind("never handed on"))
	r.wantCause(t, `Mesos "1.4.3"`, "needs 1.5 or later")
	equal(t, "subscriptions", r.Subscriptions(), 0)

	upgraded := take(t, m.streams)
	equal(t, "the framework of the next attempt", upgraded.call.FrameworkID.GetValue(), "fw")
	upgraded.send(subscribedBy(protos.MasterInfo{Version: new("1.5.0")}))
	take(t, r.subs)
	r.wantAlive(t, upgraded)
}

func TestOnlyVersionsKnownToBeTooOldAreRefused(t *testing.T) {
	for version, refused := range map[string]bool{
		"1.1.0": true, "1.4.0-rc1": true,
		"1.5.0": false, "1.10.0": false, "1.12.0-fork": false, "2.0.0": false,
		"": false, "0.0.0": false, "1.0.0": false, "main": false, "1.x": false, "11.2": false,
	} {
		equal(t, version+" is refused", checkVersion(version) != nil, refused)
	}
}
