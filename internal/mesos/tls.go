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

// cipherSuites are Go's and, as a last resort, the only two of Mesos's default ones that Go has.
// They lack forward secrecy, but without them no master with default settings can be reached.
func cipherSuites() (ids []uint16) {
	for _, suite := range tls.CipherSuites() {
		ids = append(ids, suite.ID)
	}
	return append(ids, tls.TLS_RSA_WITH_AES_128_CBC_SHA, tls.TLS_RSA_WITH_AES_256_CBC_SHA)
}

// dialTLS connects to a server whose certificate leads to ca, or with nil to the system's authorities.
func dialTLS(ctx context.Context, address string, ca *x509.CertPool) (net.Conn, error) {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	hostname, _ := ctx.Value(hostnameKey{}).(string)
	dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: 2 * dialTimeout}, Config: &tls.Config{
		CipherSuites: cipherSuites(),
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
