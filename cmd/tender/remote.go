package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tender/tender/client"
)

const (
	defaultListen = "127.0.0.1:7050"
	defaultAddr   = "http://" + defaultListen

	// pollInterval is how often a command that waits or follows asks again.
	pollInterval = 150 * time.Millisecond
)

// remote is what a client command works with: a server, and a place to print.
type remote struct {
	*client.Client
	console
}

// clientCommand gives cmd the flags that every client command has, and its body. It
// prints tables and JSON, and any more formats that are named.
func clientCommand(cmd *cobra.Command, body func(ctx context.Context, r remote, args []string) error, more ...string) *cobra.Command {
	formats := append([]string{"table", "json"}, more...)
	choice := strings.Join(formats, " or ")
	cmd.Flags().String("addr", "", "the server's `URL`, or those of replicas separated by commas (default $TENDER_ADDR, or "+defaultAddr+")")
	cmd.Flags().String("ca", "", "PEM `FILE` of the authority to trust for an https address ($TENDER_CA)")
	output := cmd.Flags().StringP("output", "o", "table", "`format` of the result: "+choice)
	completeFlag(cmd, "output", words(formats...))
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !slices.Contains(formats, *output) {
			return usagef("unknown output format %q: use %s", *output, choice)
		}
		addr := serverAddress(cmd)
		c, err := connect(cmd)
		if err != nil {
			return err
		}
		r := remote{c, newConsole(cmd, *output == "json")}
		r.csv = *output == "csv"
		err = body(cmd.Context(), r, args)
		if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
			return fmt.Errorf("the server at %s is not trusted: %w\nUse a name that its certificate has, and name its authority with --ca or TENDER_CA", addr, untrusted.Err)
		}
		if problem, ok := errors.AsType[*client.Problem](err); ok && problem.Status == http.StatusUnauthorized {
			return fmt.Errorf("%w\nSet TENDER_TOKEN or TENDER_TOKEN_FILE; 'tender token' makes tokens", err)
		}
		if silence, ok := errors.AsType[*url.Error](err); ok {
			return fmt.Errorf("no server answers at %s: %w\nStart one with 'tender dev', or name another with --addr or TENDER_ADDR", addr, silence.Err)
		}
		return err
	}
	return cmd
}

func serverAddress(cmd *cobra.Command) string {
	return cmp.Or(flagText(cmd.Flag("addr")), os.Getenv("TENDER_ADDR"), defaultAddr)
}

// connect returns a client for a client command's server, with the token that the environment gives.
func connect(cmd *cobra.Command) (*client.Client, error) {
	token, err := credential(tokenVariable, os.Getenv(tokenVariable+"_FILE"))
	if err != nil {
		return nil, err
	}
	ca, err := readCA(cmp.Or(flagText(cmd.Flag("ca")), os.Getenv("TENDER_CA")))
	if err != nil {
		return nil, err
	}
	c, err := client.New(serverAddress(cmd), client.WithToken(strings.TrimSpace(token)), client.WithCA(ca))
	if err != nil {
		return nil, usageError{err}
	}
	return c, nil
}

func isNotFound(err error) bool {
	problem, ok := errors.AsType[*client.Problem](err)
	return ok && problem.Status == http.StatusNotFound
}

// poll calls step until it is done or fails, or ctx ends.
func poll(ctx context.Context, step func() (done bool, err error)) error {
	for {
		done, err := step()
		if err != nil && ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if done || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(pollInterval):
		}
	}
}

// pollPatiently is poll that outlasts a restart of the server.
func (r remote) pollPatiently(ctx context.Context, step func() (done bool, err error)) error {
	var lost time.Time
	return poll(ctx, func() (bool, error) {
		if !lost.IsZero() {
			// A step that streams may not return for days, so it cannot say that the server is back.
			if _, err := r.Status(ctx); err == nil {
				lost = time.Time{}
			}
		}
		done, err := step()
		if !isPassing(err) || ctx.Err() != nil {
			lost = time.Time{}
			return done, err
		}
		if lost.IsZero() {
			lost = time.Now()
			r.note("The server is away; trying again for a minute.")
		}
		if time.Since(lost) < time.Minute {
			return false, nil
		}
		return false, err
	})
}
