package mesos

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
)

const schedulerPath = "/api/v1/scheduler"

// parseMasters returns the scheduler endpoint of each master.
func parseMasters(masters []string) ([]*url.URL, error) {
	var endpoints []*url.URL
	for _, master := range masters {
		if master = strings.TrimSpace(master); master == "" {
			continue
		}
		endpoint, err := parseMaster(master)
		if err != nil {
			return nil, err
		}
		endpoints = append(endpoints, endpoint)
	}
	if len(endpoints) == 0 {
		return nil, errors.New("no master is given: name one as host:port or as a URL")
	}
	return endpoints, nil
}

func parseMaster(master string) (*url.URL, error) {
	// The first two messages leave the address out, as it may hold a password.
	if strings.HasPrefix(strings.ToLower(master), "zk://") {
		return nil, errors.New("zk:// is not supported as a master: list the masters themselves, as host:port or URLs, and Tender finds the leader")
	}
	if strings.Contains(master, "@") {
		return nil, errors.New("a master's address holds an @: give it as host:port or as a URL without a user and password, which are not supported")
	}
	text, bare := master, !strings.Contains(master, "://")
	if bare {
		text = "http://" + master
	}
	u, err := url.Parse(text)
	if err != nil || !isHTTP(u) || u.RawQuery != "" || u.Fragment != "" {
		return nil, fmt.Errorf("master %q is neither host:port nor an http or https URL", master)
	}
	if u.Port() != "" {
		if port, err := strconv.ParseUint(u.Port(), 10, 16); err != nil || port == 0 {
			return nil, fmt.Errorf("master %q: the port must be from 1 to 65535", master)
		}
	} else if bare {
		u.Host = net.JoinHostPort(u.Hostname(), "5050")
	}
	u.Path = strings.TrimSuffix(strings.TrimRight(u.Path, "/"), schedulerPath) + schedulerPath
	return u, nil
}

func isHTTP(u *url.URL) bool {
	return (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != ""
}
