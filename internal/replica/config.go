package replica

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// maxMembers is generous: each member makes a commit slower, and five outlast the loss of two.
const maxMembers = 9

// Settings are what a user chooses.
type Settings struct {
	// Address is where the others reach this replica. It is also its name.
	Address string
	// Listen is the address to bind, if that is another.
	Listen string
	// Peers are all members of a new set. They count only until it is founded.
	Peers []string
	// KeyFile holds the key by which replicas know each other.
	KeyFile string
}

// Config sets up a Node.
type Config struct {
	Settings
	DataDir, SecretsKeyFile string
	Version                 string
	Logger                  *slog.Logger
	// Lead is called each time that this replica has taken the lead, and returns
	// when ctx ends or a commit has failed. Any other failure ends the replica.
	Lead func(ctx context.Context, term *Term) error
}

var hostName = regexp.MustCompile(`^[a-z0-9_.-]{1,253}$`)

// ParseAddress returns the one spelling of an address at which a replica can be reached.
func ParseAddress(text string) (string, error) {
	host, portText, err := net.SplitHostPort(strings.ToLower(strings.TrimSpace(text)))
	port, portErr := strconv.ParseUint(portText, 10, 16)
	ip := net.ParseIP(host)
	switch {
	case err != nil || portErr != nil || port == 0 || ip == nil && host != "" && !hostName.MatchString(host):
		return "", fmt.Errorf("%.100q is not a replica's address: write a host and a port, such as 10.0.0.1:7051", text)
	case host == "" || ip.IsUnspecified():
		return "", fmt.Errorf("%q is not where others can reach a replica: name its host, and bind to all interfaces with --raft-listen", text)
	case ip != nil:
		host = ip.String()
	}
	return net.JoinHostPort(host, strconv.FormatUint(port, 10)), nil
}

// Check reports settings that do not go together. The addresses are those of ParseAddress.
func (s Settings) Check() error {
	switch {
	case s.Address == "" && (s.Listen != "" || s.KeyFile != "" || len(s.Peers) > 0):
		return errors.New("--peers, --raft-listen and --raft-key are for a replica: set --raft to the address at which the others reach this one")
	case s.Address == "":
		return nil
	case len(s.Peers) > maxMembers:
		return fmt.Errorf("--peers has %d addresses, and the most is %d", len(s.Peers), maxMembers)
	case len(s.Peers) > 0 && !slices.Contains(s.Peers, s.Address):
		return fmt.Errorf("--peers lacks %s: list all replicas, this one as --raft spells it", s.Address)
	}
	for i, peer := range s.Peers {
		if slices.Contains(s.Peers[:i], peer) {
			return fmt.Errorf("--peers has %s twice", peer)
		}
	}
	for _, address := range append([]string{s.Address, cmp.Or(s.Listen, s.Address)}, s.Peers...) {
		if s.KeyFile == "" && !onLoopback(address) {
			return needsKey(address)
		}
	}
	return nil
}

func needsKey(address string) error {
	return fmt.Errorf("%s is beyond loopback, where replicas must authenticate each other: make a key with 'tender replicas key FILE', "+
		"copy it to every replica and set --raft-key FILE", address)
}

func onLoopback(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	return host == "localhost" || net.ParseIP(host).IsLoopback()
}

// failure matches one of the framework's kinds of error, by which the API chooses a status.
type failure struct {
	error
	kind error
}

func (f failure) Is(kind error) bool { return kind == f.kind }

func failf(kind error, format string, args ...any) error {
	return failure{fmt.Errorf(format, args...), kind}
}
