package offers_test

import (
	"fmt"
	"maps"
	"testing"

	"pgregory.net/rapid"

	"github.com/tender/tender/offers"
)

const sample = "cpus:4; cpus(prod):2; mem:4096; ports:[31000-31001,31020-31020]; ports(prod):[32000-32000]"

func TestMatch(t *testing.T) {
	for _, c := range []struct {
		offered string
		request offers.Request
		want    string
	}{
		{sample, offers.Request{Scalars: scalars(t, "cpus:5")}, "[short of 1 cpu]"},
		{sample, offers.Request{Scalars: scalars(t, "cpus:5"), Role: "prod"}, "cpus(prod):2;cpus:3 []"},
		{sample, offers.Request{Scalars: scalars(t, "cpus:3"), Role: "prod", ReservedOnly: true}, "[short of 1 cpu]"},
		{sample, offers.Request{Ports: []uint32{32000}}, "[port 32000 is reserved for prod]"},
		{sample, offers.Request{Ports: []uint32{31000, 0, 0}}, "ports:[31000-31001,31020-31020] [31000 31001 31020]"},
		{sample, offers.Request{Ports: []uint32{0, 0, 31000}}, "ports:[31000-31001,31020-31020] [31001 31020 31000]"},
		{sample, offers.Request{Ports: []uint32{31000, 0, 0, 0}}, "[short of 1 port]"},
		{sample, offers.Request{Ports: []uint32{31005}}, "[port 31005 is not offered]"},
		{sample, offers.Request{Ports: []uint32{0, 0}, Role: "prod/web"}, "ports(prod):[32000-32000];ports:[31000-31000] [32000 31000]"},
		{sample, offers.Request{Scalars: scalars(t, "cpus:4.5;gpus:1;mem:5000")}, "[short of 0.5 cpus short of 1 gpu short of 904 MiB of mem]"},
		{"cpus:1;cpus(a):1;cpus(a/b):1", offers.Request{Scalars: scalars(t, "cpus:1.5"), Role: "a/b"}, "cpus(a/b):1;cpus(a):0.5 []"},
		{"cpus:0.3", offers.Request{Scalars: scalars(t, "cpus:0.1;cpus:0.2")}, "cpus:0.3 []"},
		// Neither 0 nor a number above 65535 is a port, and a range is never expanded.
		{"ports:[0-18446744073709551615]", offers.Request{Ports: []uint32{0}}, "ports:[1-1] [1]"},
		{"ports:[65535-70000]", offers.Request{Ports: []uint32{0, 0}}, "[short of 1 port]"},
	} {
		m, lacks := parse(t, c.offered).Match(c.request)
		got := fmt.Sprint(lacks)
		if lacks == nil {
			got = fmt.Sprint(m.Resources(), m.Ports)
		}
		if got != c.want {
			t.Errorf("%+v from %s:\ngot  %s\nwant %s", c.request, c.offered, got, c.want)
		}
	}
}

func TestFortyTenthsOfACPULeaveExactlyNothing(t *testing.T) {
	left, request := parse(t, sample), offers.Request{Scalars: scalars(t, "cpus:0.1")}
	for i := range 40 {
		m, lacks := left.Match(request)
		if lacks != nil {
			t.Fatalf("task %d: %v", i, lacks)
		}
		left = left.Sub(m.Resources())
	}
	if got := left.For("*").Scalars().Get("cpus"); got != 0 {
		t.Errorf("%s cpus are left", got)
	}
}

func TestAMatchIsInsideTheOfferAndExactlyTheRequest(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		list := append(drawList(t, 100), drawList(t, 100)...)
		offered, free := offers.FromProto(list), ledgerOfList(list)
		for range 20 {
			req := drawRequest(t)
			m, lacks := offered.Match(req)
			if (lacks == nil) != free.fits(req) {
				t.Fatalf("%+v from %s lacks %v", req, offered, lacks)
			}
			if lacks == nil {
				checkMatch(t, free, req, m)
			}
		}
		if !maps.Equal(ledgerOf(offered), free) {
			t.Fatalf("matching changed the offer to %s", offered)
		}
	})
}
