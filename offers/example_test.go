package offers_test

import (
	"fmt"
	"log"

	"github.com/tender/tender/offers"
	"github.com/tender/tender/protos"
)

func Example() {
	offered, err := offers.Parse("cpus:4; cpus(prod):2; ports:[31000-31009]")
	if err != nil {
		log.Fatal(err)
	}
	request := offers.Request{Scalars: offers.QuantitiesOf(map[string]float64{"cpus": 5}), Ports: []uint32{0, 31000}}
	_, lacks := offered.Match(request)
	fmt.Println(lacks)

	request.Role = "prod"
	match, _ := offered.Match(request)
	fmt.Println(match.Scalars, match.Ports)
	fmt.Println(offered.Sub(match.Resources()))
	// Output:
	// [short of 1 cpu]
	// cpus(prod):2;cpus:3 [31001 31000]
	// cpus:1;ports:[31002-31009]
}

func ExampleRanges_Sub() {
	all := offers.Ranges{{Begin: 31000, End: 31009}}
	fmt.Println(all.Sub(offers.Ranges{{Begin: 31000, End: 31000}, {Begin: 31004, End: 31005}}))
	// Output: [31001-31003,31006-31009]
}

func ExamplePool() {
	pool := offers.NewPool()
	for i, o := range []struct{ agent, resources string }{{"large", "cpus:8"}, {"small", "cpus:1"}, {"small", "cpus:1"}} {
		resources, err := offers.Parse(o.resources)
		if err != nil {
			log.Fatal(err)
		}
		pool.Add(&protos.Offer{
			ID: protos.OfferID{Value: fmt.Sprint("o", i)}, AgentID: protos.AgentID{Value: o.agent}, Resources: resources.Proto("*"),
		}, offers.Agent{})
	}
	search := pool.Search(offers.Query{OfferedTo: "*", Request: offers.Request{Scalars: offers.QuantitiesOf(map[string]float64{"cpus": 2})}})
	defer search.Close()
	for range 2 {
		merged, match := search.Take()
		fmt.Println(match.Scalars, "on", merged.AgentID, "from", len(merged.IDs))
	}
	// Output:
	// cpus:2 on small from 2
	// cpus:2 on large from 1
}
