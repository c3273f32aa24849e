package mesos

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/tender/tender/protos"
)

// certify makes a certificate. Without an issuer it signs itself.
func certify(t *testing.T, template x509.Certificate, issuer *tls.Certificate) *tls.Certificate {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		t.Fatal(err)
	}
	if template.NotAfter.IsZero() {
		template.NotAfter = time.Now().Add(time.Hour)
	}
	if issuer == nil {
		issuer = &tls.Certificate{Leaf: &template, PrivateKey: private}
	}
	der, err := x509.CreateCertificate(rand.Reader, &template, issuer.Leaf, public, issuer.PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	leaf, err := x509.ParseCertificate(der)
	if err != nil {
		t.Fatal(err)
	}
	return &tls.Certificate{Certificate: append([][]byte{der}, issuer.Certificate...), PrivateKey: private, Leaf: leaf}
}

// newAuthority returns an intermediate authority, and a pool with only its root.
func newAuthority(t *testing.T) (*tls.Certificate, *x509.CertPool) {
	named := func(name string) x509.Certificate {
		return x509.Certificate{Subject: pkix.Name{CommonName: name}, IsCA: true, BasicConstraintsValid: true}
	}
	root, pool := certify(t, named("root"), nil), x509.NewCertPool()
	pool.AddCert(root.Leaf)
	return certify(t, named("intermediate"), root), pool
}

func startTLS(t *testing.T, s *httptest.Server, certificate *tls.Certificate) string {
	s.TLS = &tls.Config{Certificates: []tls.Certificate{*certificate}}
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.StartTLS()
	t.Cleanup(s.Close)
	return s.URL
}

var loopback = []net.IP{net.IPv4(127, 0, 0, 1)}

func TestMastersOverTLS(t *testing.T) {
	issuer, ca := newAuthority(t)
	certificate := certify(t, x509.Certificate{IPAddresses: loopback}, issuer)
	leader := guardedMaster(t)
	schemeless := strings.TrimPrefix(startTLS(t, leader.Server, certificate), "https:")
	follower := startTLS(t, httptest.NewUnstartedServer(redirectTo(&schemeless)), certificate)

	config := signedIn(follower, leader.URL)
	runWith(t, nil, config).wantCause(t, "unknown authority")
	config.CA = ca
	_, sub := runWith(t, nil, config).grant(t, leader)
	equal(t, "master", sub.Master(), leader.URL)
	equal(t, "accepted", take(t, send(sub, protos.Call_REVIVE)), true)
}

func TestMasterWithTheDefaultCiphersOfMesos(t *testing.T) {
	master := guardedMaster(t)
	// The certificate is httptest's own, which has an RSA key.
	master.TLS = &tls.Config{MaxVersion: tls.VersionTLS12, CipherSuites: []uint16{tls.TLS_RSA_WITH_AES_128_CBC_SHA, tls.TLS_RSA_WITH_AES_256_CBC_SHA}}
	master.StartTLS()
	t.Cleanup(master.Close)
	config := signedIn(master.URL)
	config.CA = x509.NewCertPool()
	config.CA.AddCert(master.Certificate())
	_, sub := runWith(t, nil, config).grant(t, master)
	equal(t, "accepted", take(t, send(sub, protos.Call_REVIVE)), true)
}

func TestNoRedirectLeavesTLS(t *testing.T) {
	issuer, ca := newAuthority(t)
	plain := unreached(t)
	master := startTLS(t, httptest.NewUnstartedServer(http.RedirectHandler(plain, http.StatusTemporaryRedirect)),
		certify(t, x509.Certificate{IPAddresses: loopback}, issuer))
	for _, config := range []Config{signedIn(master), {Masters: []string{master}}} {
		config.CA = ca
		runWith(t, nil, config).wantCause(t, "from https to plain http")
	}
}

func TestAgentCertificates(t *testing.T) {
	issuer, ca := newAuthority(t)
	stranger, _ := newAuthority(t)
	for name, c := range map[string]struct {
		template x509.Certificate
		issuer   *tls.Certificate
		want     string
	}{
		"address":         {x509.Certificate{IPAddresses: loopback}, issuer, ""},
		"hostname":        {x509.Certificate{DNSNames: []string{"a1.invalid"}}, issuer, ""},
		"another name":    {x509.Certificate{DNSNames: []string{"a2.invalid"}}, issuer, "not a1.invalid"},
		"no name":         {x509.Certificate{}, issuer, "not valid for any names"},
		"another issuer":  {x509.Certificate{IPAddresses: loopback}, stranger, "unknown authority"},
		"self-signed":     {x509.Certificate{IPAddresses: loopback}, nil, "unknown authority"},
		"expired":         {x509.Certificate{IPAddresses: loopback, NotAfter: time.Now().Add(-time.Hour)}, issuer, "expired"},
		"only for client": {x509.Certificate{IPAddresses: loopback, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}, issuer, "key usage"},
	} {
		t.Run(name, func(t *testing.T) {
			url := startTLS(t, httptest.NewUnstartedServer(http.HandlerFunc(quietAgent)), certify(t, c.template, c.issuer))
			// Mesos calls every agent http.
			agent := Agent{URL: strings.Replace(url, "https:", "http:", 1), Hostname: "a1.invalid"}
			err := readAgent(t, Config{Masters: []string{url}, CA: ca}, agent)
			if c.want == "" {
				equal(t, "error", err, nil)
			} else {
				wantError(t, err, url, c.want)
			}
		})
	}
}

func TestAgentScheme(t *testing.T) {
	for _, c := range []struct{ masters, given, want string }{
		{"m1", "", "http"},
		{"m1,https://m2", "", "https"},
		{"zk://z1/mesos", "", "http"},
		{"zk+https://z1/mesos", "", "https"},
		{"https://m1", "http", "http"},
		{"m1", "HTTPS", "https"},
	} {
		got := agentClient(t, Config{Masters: strings.Split(c.masters, ","), AgentScheme: c.given}).scheme
		equal(t, "the scheme with "+c.masters+" and "+c.given, got, c.want)
	}
	config := signedIn()
	config.AgentScheme = "https"
	wantError(t, readAgent(t, config, Agent{URL: unreached(t)}), "TLS handshake")
}
