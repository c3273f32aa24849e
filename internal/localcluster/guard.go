package localcluster

import (
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// hostPolicy says by which names the cluster may be called. A web page can point
// a domain of its own at this machine, but not an IP address or a name without a dot.
type hostPolicy struct {
	names      []string // As given in Listen and Advertise.
	shortNames bool     // Such as a container's, for a cluster that listens beyond loopback.
}

func (p hostPolicy) allows(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	_, err := netip.ParseAddr(name)
	given := slices.ContainsFunc(p.names, func(n string) bool { return n != "" && strings.EqualFold(name, n) })
	return err == nil || strings.EqualFold(name, "localhost") || given || p.shortNames && !strings.Contains(name, ".")
}

// guard refuses what a web page could send, since whoever can call the master can run commands.
func (p hostPolicy) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		site := r.Header.Get("Sec-Fetch-Site")
		switch {
		case !p.allows(r.Host):
			http.Error(w, fmt.Sprintf("The local cluster does not answer to the host %q: call it by its IP address", r.Host), http.StatusForbidden)
		case len(r.Header.Values("Origin")) > 0 || site != "" && site != "none":
			http.Error(w, "The local cluster does not answer web pages", http.StatusForbidden)
		default:
			w.Header().Set("X-Content-Type-Options", "nosniff")
			next.ServeHTTP(w, r)
		}
	})
}
