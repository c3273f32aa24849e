package main

import (
	"crypto/x509"
	"fmt"
	"io"
	"os"
	"strings"
)

// readSmall returns the text of a file that holds a credential, without a BOM or the space around it.
func readSmall(path string) (string, error) {
	const most = 4 << 20
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, most+1))
	text := strings.TrimSpace(strings.TrimPrefix(string(data), "\ufeff"))
	switch {
	case err != nil:
		return "", err
	case len(data) > most:
		return "", fmt.Errorf("%s is over %d MiB, and so holds something else", path, most>>20)
	case text == "":
		return "", fmt.Errorf("%s is empty", path)
	}
	return text, nil
}

// credential returns the variable's value or the file's text, of which at most
// one may be given. It is never a flag's value, which every user of the machine can see.
func credential(variable, path string) (string, error) {
	value := os.Getenv(variable)
	switch {
	case path == "":
		return value, nil
	case value != "":
		return "", usagef("both %s and the file %s are given: keep one", variable, path)
	}
	text, err := readSmall(path)
	if err != nil {
		return "", fmt.Errorf("the file in place of %s: %w", variable, err)
	}
	return text, nil
}

// The variables that hold credentials.
const (
	tokenVariable       = "TENDER_TOKEN"
	mesosSecretVariable = "TENDER_MESOS_SECRET"
	agentSecretVariable = "TENDER_AGENT_SECRET"
)

// hideCredentials keeps them from the local cluster's tasks, which inherit the environment.
func hideCredentials() {
	for _, name := range []string{tokenVariable, tokenVariable + "_FILE", mesosSecretVariable, agentSecretVariable} {
		_ = os.Unsetenv(name) // fails only on Windows
	}
}

// readCA returns nil, which means the system's authorities, if path is "".
func readCA(path string) (*x509.CertPool, error) {
	if path == "" {
		return nil, nil
	}
	text, err := readSmall(path)
	if err != nil {
		return nil, fmt.Errorf("the CA file: %w", err)
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM([]byte(text)) {
		return nil, fmt.Errorf("the CA file %s has no certificate in PEM form, which starts with -----BEGIN CERTIFICATE-----", path)
	}
	return pool, nil
}
