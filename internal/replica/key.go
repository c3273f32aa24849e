package replica

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"log/slog"

	"github.com/tender/tender/internal/secrets"
)

var errOtherKey = errors.New("it has another --raft-key")

// loadTLS returns the settings for both ends of a connection, or nil without a file.
// All replicas derive one key pair from the shared key, and each end proves that
// it has that. So there is no authority, name or date that could be wrong.
func loadTLS(path string, log *slog.Logger) (*tls.Config, error) {
	if path == "" {
		return nil, nil
	}
	shared, exposed, err := secrets.ReadFile(path, "replicas")
	if err != nil {
		return nil, err
	}
	if exposed {
		log.Warn("every user of this machine can read the key for replicas: chmod 600 it", "file", path)
	}
	seed, err := hkdf.Key(sha256.New, shared, nil, "tender replica 1", ed25519.SeedSize)
	if err != nil {
		return nil, err
	}
	private := ed25519.NewKeyFromSeed(seed)
	public := private.Public().(ed25519.PublicKey)
	certificate, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, public, private)
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		MinVersion:   tls.VersionTLS13,
		Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}},
		ClientAuth:   tls.RequireAnyClientCert, InsecureSkipVerify: true, SessionTicketsDisabled: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) == 0 || !public.Equal(state.PeerCertificates[0].PublicKey) {
				return errOtherKey
			}
			return nil
		},
	}, nil
}
