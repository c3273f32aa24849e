package localcluster

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"regexp"
	"strconv"

	"github.com/tender/tender/protos"
)

var hostName = regexp.MustCompile(`^[\w-]+(\.[\w-]+)*$`)

func checkAdvertised(host string) error {
	ip, err := netip.ParseAddr(host)
	if host != "" && (ip.IsUnspecified() || err != nil && !hostName.MatchString(host)) {
		return fmt.Errorf("cannot advertise %q: give a host name or an IP address that frameworks can reach, without a port", host)
	}
	return nil
}

// reachedAt is the address that the caller connected to.
func reachedAt(r *http.Request) netip.AddrPort {
	address := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr).AddrPort()
	return netip.AddrPortFrom(address.Addr().Unmap(), address.Port())
}

// location is where one caller is told that the agents are. An agent's own
// hostname is of no use for that, because it need not resolve.
type location struct{ host, ip string }

// locate falls back on the IP that the caller reached, which is right for that
// caller even when the cluster listens on all addresses.
func (m *master) locate(reached netip.AddrPort) location {
	if ip, err := netip.ParseAddr(m.advertised); err == nil {
		return location{ip.String(), ip.String()}
	}
	ip := reached.Addr().String()
	return location{cmp.Or(m.advertised, ip), ip}
}

// url has no IP beside an advertised name, since frameworks would prefer it.
func (a *agent) url(at location) *protos.URL {
	address := protos.Address{Hostname: &at.host, Port: a.port}
	if at.host == at.ip {
		address.IP = &at.ip
	}
	return &protos.URL{Scheme: "http", Address: address, Path: new("/slave(1)")}
}

func (a *agent) pid(at location) string {
	return "slave(1)@" + net.JoinHostPort(at.host, strconv.Itoa(int(a.port)))
}

func (m *master) info(address netip.AddrPort) *protos.MasterInfo {
	host := new(address.Addr().String())
	info := &protos.MasterInfo{
		ID: m.id, Port: new(uint32(address.Port())), PID: new("master@" + address.String()),
		Hostname: host, Version: new(mesosVersion),
		Address: &protos.Address{Hostname: host, IP: host, Port: int32(address.Port())},
	}
	if address.Addr().Is4() {
		info.IP = binary.LittleEndian.Uint32(address.Addr().AsSlice())
	}
	return info
}
