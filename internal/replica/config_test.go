package replica

import (
	"errors"
	"strings"
	"testing"
)

func TestAddresses(t *testing.T) {
	for text, want := range map[string]string{" Tender-1.Example:07051 ": "tender-1.example:7051", "[0:0::1]:1": "[::1]:1", "app_1:9": "app_1:9"} { //nolint:gocritic // the spaces are the point
		if got, err := ParseAddress(text); got != want {
			t.Errorf("%q is %q, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "a", "a:", "a:0", "a:65536", "http://a:1", "a@b:1", "a b:1"} {
		_, err := ParseAddress(text)
		wantError(t, err, "write a host and a port")
	}
	for _, text := range []string{":1", "0.0.0.0:1", "[::]:1"} {
		_, err := ParseAddress(text)
		wantError(t, err, "--raft-listen")
	}
}

func TestSettingsThatDoNotGoTogether(t *testing.T) {
	const self = "127.0.0.1:1"
	for want, s := range map[string]Settings{
		"set --raft":                {Peers: []string{self}},
		"--peers lacks " + self:     {Address: self, Peers: []string{"localhost:1"}},
		"twice":                     {Address: self, Peers: []string{self, self}},
		"the most is 9":             {Address: self, Peers: make([]string, 10)},
		"a:1 is beyond loopback":    {Address: "a:1"},
		"b:1 is beyond loopback":    {Address: self, Peers: []string{self, "b:1"}},
		":7051 is beyond loopback,": {Address: self, Listen: ":7051"},
	} {
		wantError(t, s.Check(), want)
	}
	check(t, Settings{Address: "a:1", Listen: ":1", Peers: []string{"a:1", "b:1"}, KeyFile: "key"}.Check())
}

func TestWhoFoundsASet(t *testing.T) {
	addresses := []string{"a:1", "b:1", "c:1"}
	// Each of a, b and c is empty, a holder of data, a member, silent, or has other peers.
	for _, c := range []struct{ stages, founder, reason string }{
		{"eee", "a:1", "a:1 is to found"},
		{"eeh", "c:1", "c:1 is to found"},
		{"ees", "", "needs all"},
		{"hes", "", "needs all"},
		{"ehh", "", "b:1 and c:1 each have data"},
		{"emm", "", "in a set already"},
		{"ems", "", "in a set already"},
		{"hem", "", "in a set already"},
		{"eeo", "", "c:1 has other --peers"},
	} {
		peers := make([]answer, len(addresses))
		for i, letter := range c.stages {
			peers[i].state = state{Address: addresses[i], Peers: addresses, Stage: map[rune]stage{'e': empty, 'h': holder, 'm': member}[letter]}
			switch letter {
			case 's':
				peers[i].err = errors.New("silent")
			case 'o':
				peers[i].Peers = addresses[1:]
			}
		}
		for _, p := range peers {
			if p.Stage != empty && p.Stage != holder {
				continue
			}
			n := &Node{config: Config{Settings: Settings{Address: p.Address, Peers: addresses}}, hasData: p.Stage == holder}
			if got := n.obstacle(peers); (got == "") != (p.Address == c.founder) || got != "" && !strings.Contains(got, c.reason) {
				t.Errorf("%s: %s finds %q", c.stages, p.Address, got)
			}
		}
	}
}
