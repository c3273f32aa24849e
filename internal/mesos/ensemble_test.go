package mesos

import (
	"fmt"
	"net"
	"reflect"
	"strings"
	"testing"
	"time"
)

var ensembles = map[string][2]string{
	"zk://z1:2181/mesos":                  {"zk://z1:2181/mesos", ""},
	"ZK://z1, z2:2182,[::1]/a/b/":         {"zk://z1:2181,z2:2182,[::1]:2181/a/b", ""},
	"zk+https://ana:s3cr3t@z1,z2/mesos":   {"zk+https://z1:2181,z2:2181/mesos", "ana:s3cr3t"},
	"zk://ana:s3cr3t,@:%41#?@z1:1//mesos": {"zk://z1:1/mesos", "ana:s3cr3t,@:%41#?"},
}

func TestEnsembleAddresses(t *testing.T) {
	for given, want := range ensembles {
		for _, masters := range [][]string{{given}, {" " + given + "\r\n"}, strings.Split(given, ",")} {
			c := newClient(t, Config{Masters: masters})
			equal(t, given, [2]string{c.Masters(), c.election.digest}, want)
		}
	}
	equal(t, "a list", newClient(t, Config{Masters: []string{"m1", "https://m2/mesos/"}}).Masters(), "http://m1:5050,https://m2/mesos")

	for given, want := range map[string]string{
		"zk://ana:s3cr3t@z1":             "has no path",
		"zk://ana:s3cr3t/mesos":          "server 1",
		"zk://ana:s3cr3t@z1,z2:0/mesos":  "server 2",
		"zk://ana:s3cr3t@/mesos":         "server 1",
		"zk://::1/mesos":                 "server 1",
		"zk://s3cr3t@z1/mesos":           "user:password",
		"zk://ana:1/s3cr3t@z1/mesos":     "cannot hold a /",
		"zk://z1/mesos,z2/mesos":         "holds a comma",
		"zk://z1/mesos,http://m1":        "the only master",
		"m1,zk://ana:s3cr3t,x@z1/mesos":  "the only master",
		"zoo://ana:s3cr3t,more@z1/mesos": "holds an @",
	} {
		_, err := NewClient(Config{Masters: strings.Split(given, ",")})
		wantError(t, err, want)
		wantNoSecret(t, fmt.Sprint(err))
	}
}

func FuzzEnsemble(f *testing.F) {
	for given := range ensembles {
		f.Add(given)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if !isEnsemble(text) {
			return
		}
		e, err := parseEnsemble(text)
		if err != nil {
			return
		}
		e.digest = ""
		if again, err := parseEnsemble(e.String()); err != nil || !reflect.DeepEqual(again, e) {
			t.Errorf("%q is shown as %q, which gives %v, %v", text, e, again, err)
		}
	})
}

func TestCandidates(t *testing.T) {
	for address, want := range map[string]string{
		`{"hostname": "m1", "ip": "10.0.0.1", "port": 5050}`: "10.0.0.1:5050",
		`{"hostname": "m1", "port": 5050}`:                   "m1:5050",
		`{"ip": "::1", "port": 1}`:                           "[::1]:1",
		`{"ip": "10.0.0.1"}`:                                 "",
		`{"ip": "10.0.0.1", "port": 70000}`:                  "",
		`{"hostname": "a@b/c", "port": 5050}`:                "",
		`{"port": 5050}`:                                     "",
	} {
		got, err := parseCandidate([]byte(`{"address": `+address+`}`), "http")
		if got.endpoint.Host != want || (err != nil) != (want == "") {
			t.Errorf("%s gives %v, %v", address, got, err)
		}
	}
}

func TestZooKeeperThatIsNone(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	c := run(t, func(d *timing) { d.zookeeper = 50 * time.Millisecond }, "zk://ana:s3cr3t@"+silent.Addr().String()+"/mesos")
	cause := take(t, c.causes)
	wantError(t, cause, "ZooKeeper "+silent.Addr().String(), "no answer")
	wantNoSecret(t, cause.Error())
}
