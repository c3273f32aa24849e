package server

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"os/user"
	"path/filepath"
	"slices"
	"time"

	"github.com/tender/tender/internal/mesos"
	"github.com/tender/tender/internal/scheduler"
	"github.com/tender/tender/internal/store"
	"github.com/tender/tender/offers"
)

// Config sets up a Framework. Only Masters and DataDir are required.
type Config struct {
	// These are as in the Config of the package framework.
	Masters, Roles                                 []string
	DataDir, Name, User, Containerizer             string
	Principal, Secret, AgentPrincipal, AgentSecret string
	CA                                             *x509.CertPool
	Logger                                         *slog.Logger

	// AgentScheme is what agents speak, "http" or "https"; the default is "https" if any master does.
	AgentScheme string
	// SecretsKeyFile holds the key that encrypts secrets in the store. It is made
	// with the first secret; the default is secrets.key in DataDir.
	SecretsKeyFile string
	// UsageInterval is the time between polls of an agent; the default is a minute.
	UsageInterval time.Duration
	// Usage says what is done with the samples. Its Interval is UsageInterval.
	Usage scheduler.UsageConfig
	// LaunchTimeout is how long a task may take to start running before it is
	// killed; the default is 5 minutes.
	LaunchTimeout time.Duration
	// ReconcileInterval is the time between checks of all tasks with the master;
	// the default is 10 minutes.
	ReconcileInterval time.Duration
	// Lead is set only by a replica, which opens a Framework each time that it leads.
	Lead Lead
}

func (c Config) withDefaults() (Config, error) {
	if c.DataDir == "" {
		return c, errors.New("no data directory is given: name one for the store")
	}
	c.Masters, c.Roles = slices.Clone(c.Masters), slices.Clone(c.Roles)
	if len(c.Roles) == 0 {
		c.Roles = []string{"*"}
	}
	if err := CheckRoles(c.Roles); err != nil {
		return c, err
	}
	if c.User == "" {
		// Mesos fills in an empty user only for its own scheduler library. Over
		// HTTP it would try to run tasks as a user without a name.
		self, err := user.Current()
		if err != nil {
			return c, fmt.Errorf("this process's user is unknown, so name the Unix user for tasks: %w", err)
		}
		c.User = self.Username
	}
	if c.Secret != "" && c.Principal == "" {
		return c, errors.New("a secret for the masters is given without its principal: name that too")
	}
	if (c.AgentSecret == "") != (c.AgentPrincipal == "") {
		return c, errors.New("the principal and the secret for the agents go together: give both")
	}
	c.Containerizer = cmp.Or(c.Containerizer, "docker")
	if err := CheckContainerizer(c.Containerizer); err != nil {
		return c, err
	}
	c.SecretsKeyFile = cmp.Or(c.SecretsKeyFile, filepath.Join(c.DataDir, "secrets.key"))
	c.Name = cmp.Or(c.Name, "tender")
	c.UsageInterval = cmp.Or(c.UsageInterval, time.Minute)
	c.Usage.Interval = c.UsageInterval
	c.Logger = cmp.Or(c.Logger, slog.Default())
	return c, nil
}

// CheckRoles says why Mesos would refuse a subscription to these roles, or gives nil.
func CheckRoles(roles []string) error {
	for i, role := range roles {
		if err := offers.CheckRole(role); err != nil {
			return err
		}
		if slices.Contains(roles[:i], role) {
			return fmt.Errorf("the role %q is there twice", role)
		}
	}
	return nil
}

// CheckContainerizer refuses a name that is none of Mesos's.
func CheckContainerizer(name string) error {
	if name != "docker" && name != "mesos" {
		return fmt.Errorf("%.60q is not a containerizer; use docker or mesos", name)
	}
	return nil
}

func (c Config) newMaster() (*mesos.Client, error) {
	return mesos.NewClient(mesos.Config{
		Masters: c.Masters, Name: c.Name, User: c.User, Roles: c.Roles, Logger: c.Logger,
		Principal: c.Principal, Secret: c.Secret, AgentPrincipal: c.AgentPrincipal, AgentSecret: c.AgentSecret,
		CA: c.CA, AgentScheme: c.AgentScheme,
	})
}

// openStore also returns what closes the store, if that is the framework's to do.
func (c Config) openStore() (*store.Store, func() error, error) {
	if c.Lead != nil {
		return c.Lead.Store(), func() error { return nil }, nil
	}
	if store.IsReplica(c.DataDir) {
		return nil, nil, fmt.Errorf("%s is the data directory of a replica, and alone it would part from the others: start it with --raft as before, "+
			"or, if they are gone for good, run 'tender replicas recover --data-dir %[1]s' first", c.DataDir)
	}
	st, err := store.Open(c.DataDir, store.Options{})
	if err != nil {
		return nil, nil, err
	}
	return st, st.Close, nil
}

// Check reports what Open would find wrong with the settings. It opens nothing.
func (c Config) Check() error {
	c, err := c.withDefaults()
	if err == nil {
		_, err = c.newMaster()
	}
	return err
}
