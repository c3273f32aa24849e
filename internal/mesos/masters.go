package mesos

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

const schedulerPath = "/api/v1/scheduler"

// parseMasters returns the scheduler endpoint of each master.
func parseMasters(masters []string) ([]*url.URL, error) {
	// These two messages leave the addresses out, as they may hold a password.
	if slices.ContainsFunc(masters, isEnsemble) {
		return nil, errEnsembleAmongMasters
	}
	if strings.Contains(strings.Join(masters, ","), "@") {
		return nil, errors.New("a master's address holds an @: give it as host:port or as a URL without a user and password, and set the principal and its secret apart")
	}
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
	text, bare := master, !strings.Contains(master, "://")
	if bare {
		text = "http://" + master
	}
	u, err := url.Parse(text)
	if err != nil || !isHTTP(u) || u.RawQuery != "" || u.Fragment != "" {
		return nil, fmt.Errorf("master %q is neither host:port nor an http, https or zk URL", master)
	}
	if u.Port() != "" {
		if !isPort(u.Port()) {
			return nil, fmt.Errorf("master %q: the port must be from 1 to 65535", master)
		}
	} else if bare {
		u.Host = net.JoinHostPort(u.Hostname(), "5050")
	}
	u.Path = strings.TrimSuffix(strings.TrimRight(u.Path, "/"), schedulerPath) + schedulerPath
	return u, nil
}

func isPort(text string) bool {
	port, err := strconv.ParseUint(text, 10, 16)
	return err == nil && port != 0
}

// origin spells a URL's scheme, host and port in one way.
func origin(u *url.URL) string {
	port := "80"
	if u.Scheme == "https" {
		port = "443"
	}
	return u.Scheme + "://" + net.JoinHostPort(strings.ToLower(u.Hostname()), cmp.Or(u.Port(), port))
}

func isHTTP(u *url.URL) bool {
	return (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != ""
}
