package mesos

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"path"
	"strings"
	"unicode"
)

// ensemble is a zk:// URL: where the masters hold their election.
type ensemble struct {
	servers []string // host:port
	path    string
	digest  string // user:password, or empty
	scheme  string // what the masters speak, which their znodes do not say
}

// masterSchemes maps the scheme of a ZooKeeper URL to that of its masters.
var masterSchemes = map[string]string{"zk": "http", "zk+https": "https"}

func isEnsemble(master string) bool {
	scheme, _, _ := strings.Cut(strings.TrimSpace(master), "://")
	return masterSchemes[strings.ToLower(scheme)] != "" && strings.Contains(master, "://")
}

// parseEnsemble reads a URL as Mesos does, without percent-decoding, so that the
// masters' own --zk serves. No error quotes it: a slip can make any part a password.
func parseEnsemble(text string) (*ensemble, error) {
	scheme, rest, _ := strings.Cut(strings.TrimSpace(text), "://")
	servers, znode, _ := strings.Cut(rest, "/")
	e := &ensemble{scheme: masterSchemes[strings.ToLower(scheme)], path: path.Clean("/" + znode)}
	switch {
	case strings.Contains(rest, "://"):
		return nil, errEnsembleAmongMasters
	case strings.Contains(znode, "@"):
		return nil, errors.New("the ZooKeeper URL has an @ after a /: its password cannot hold a /, nor its path an @")
	case e.path == "/":
		return nil, errors.New("the ZooKeeper URL has no path: give that of the masters' --zk, as in zk://z1:2181/mesos")
	case strings.ContainsFunc(znode, func(r rune) bool { return r == ',' || !unicode.IsPrint(r) }):
		return nil, errors.New("the ZooKeeper URL's path holds a comma or a control character: write zk://z1:2181,z2:2181/mesos")
	}
	if at := strings.LastIndex(servers, "@"); at >= 0 {
		if e.digest, servers = servers[:at], servers[at+1:]; !strings.Contains(e.digest, ":") {
			return nil, errors.New("the ZooKeeper URL needs user:password before its @")
		}
	}
	for i, server := range strings.Split(servers, ",") {
		server = strings.TrimSpace(server)
		u, err := url.Parse("//" + server)
		bareIPv6 := strings.Count(server, ":") > 1 && !strings.HasPrefix(server, "[")
		if err != nil || bareIPv6 || u.Host != server || u.Hostname() == "" || u.Port() != "" && !isPort(u.Port()) {
			return nil, fmt.Errorf("server %d of the ZooKeeper URL is not host:port, with a port from 1 to 65535", i+1)
		}
		if u.Port() == "" {
			server = net.JoinHostPort(u.Hostname(), "2181")
		}
		e.servers = append(e.servers, server)
	}
	return e, nil
}

var errEnsembleAmongMasters = errors.New("a ZooKeeper URL must be the only master: list its servers inside it, as in zk://z1:2181,z2:2181/mesos")

// String leaves the credentials out.
func (e *ensemble) String() string {
	scheme := "zk"
	if e.scheme == "https" {
		scheme = "zk+https"
	}
	return scheme + "://" + strings.Join(e.servers, ",") + e.path
}
