// Command mesosgo is a framework on mesos-go, a client that shares no code with
// Tender. It runs one command on the master at the given URL, and prints its states.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/encoding"
	"github.com/mesos/mesos-go/api/v1/lib/encoding/codecs"
	"github.com/mesos/mesos-go/api/v1/lib/httpcli"
	"github.com/mesos/mesos-go/api/v1/lib/httpcli/httpsched"
	"github.com/mesos/mesos-go/api/v1/lib/resources"
	"github.com/mesos/mesos-go/api/v1/lib/scheduler"
	"github.com/mesos/mesos-go/api/v1/lib/scheduler/calls"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	master, mediaType, command := os.Args[1], encoding.MediaType(os.Args[2]), os.Args[3]
	ctx := context.Background()
	caller := httpsched.NewCaller(httpcli.New(httpcli.Endpoint(master+"/api/v1/scheduler"), httpcli.Codec(codecs.ByMediaType[mediaType])))
	events, err := caller.Call(ctx, calls.Subscribe(&mesos.FrameworkInfo{Name: "mesos-go"}))
	check(err)
	var id string
	send := func(call *scheduler.Call) { check(calls.CallNoData(ctx, caller, call.With(calls.Framework(id)))) }
	for launched := false; ; {
		var event scheduler.Event
		check(events.Decode(&event))
		switch event.GetType() {
		case scheduler.Event_SUBSCRIBED:
			id = event.Subscribed.FrameworkID.Value
		case scheduler.Event_OFFERS:
			if offer := event.Offers.Offers[0]; !launched {
				launched = true
				send(calls.Accept(calls.OfferOperations{calls.OpLaunch(mesos.TaskInfo{
					Name: "t", TaskID: mesos.TaskID{Value: "t"}, AgentID: offer.AgentID, Command: &mesos.CommandInfo{Value: &command},
					Resources: []mesos.Resource{resources.NewCPUs(0.5).Resource, resources.NewMemory(64).Resource},
				})}.WithOffers(offer.ID)))
			}
		case scheduler.Event_UPDATE:
			status := event.Update.Status
			fmt.Println(status.GetState())
			if state := status.GetState(); state != mesos.TASK_STARTING && state != mesos.TASK_RUNNING {
				return
			}
			send(calls.Acknowledge(status.AgentID.Value, status.TaskID.Value, status.UUID))
		}
	}
}
