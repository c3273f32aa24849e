package mesos

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
)

type hostnameKey struct{}

// withHostname lets the connections made under ctx accept a certificate for
// hostname too. Mesos gives an IP address to connect to and a hostname that
// need not resolve, while most certificates hold only the name.
func withHostname(ctx context.Context, hostname string) context.Context {
	return context.WithValue(ctx, hostnameKey{}, hostname)
}

// dialTLS connects to a server whose certificate leads to ca, or with nil to the system's authorities.
func dialTLS(ctx context.Context, address string, ca *x509.CertPool) (net.Conn, error) {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	hostname, _ := ctx.Value(hostnameKey{}).(string)
	dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: 2 * dialTimeout}, Config: &tls.Config{
		// crypto/tls checks one name only, so VerifyConnection takes over all of its checks.
		InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			leaf := state.PeerCertificates[0]
			options := x509.VerifyOptions{DNSName: host, Roots: ca, Intermediates: x509.NewCertPool()}
			if hostname != "" && leaf.VerifyHostname(host) != nil {
				options.DNSName = hostname
			}
			for _, certificate := range state.PeerCertificates[1:] {
				options.Intermediates.AddCert(certificate)
			}
			_, err := leaf.Verify(options)
			return err
		},
	}}
	return dialer.DialContext(ctx, "tcp", address)
}
