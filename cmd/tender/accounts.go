package main

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/spreadsheet"
	"github.com/tender/tender/jobs"
)

// accountFlags make "usage" show resource-seconds.
type accountFlags struct{ by, since string }

func addAccountFlags(cmd *cobra.Command) *accountFlags {
	a := &accountFlags{}
	cmd.Flags().StringVar(&a.by, "by", "", "show resource-seconds for each `owner`, queue or job")
	cmd.Flags().StringVar(&a.since, "since", "", "with --by, count only the last `duration`, such as 12h or 30d (default: all that is kept)")
	completeFlag(cmd, "by", words(string(client.ByOwner), string(client.ByQueue), string(client.ByJob)))
	return a
}

func (a *accountFlags) show(ctx context.Context, r remote) error {
	by := client.Grouping(strings.ToLower(a.by))
	if !slices.Contains([]client.Grouping{client.ByOwner, client.ByQueue, client.ByJob}, by) {
		return usagef("resource-seconds need --by owner, --by queue or --by job")
	}
	since, err := period("--since", a.since)
	if err != nil {
		return err
	}
	list, err := r.ResourceSeconds(ctx, by, since)
	if err != nil {
		return err
	}
	rows := [][]string{{strings.ToUpper(string(by)), "CPU-SECONDS", "MEM-MIB-SECONDS", "GPU-SECONDS"}}
	for _, account := range list.Accounts {
		rows = append(rows, []string{account.Name, number(account.CPUSeconds), number(account.MemSeconds), number(account.GPUSeconds)})
	}
	if r.csv {
		rows[0] = []string{string(by), "cpu_seconds", "mem_mib_seconds", "gpu_seconds"}
		sheet := spreadsheet.NewWriter(r.out)
		for _, row := range rows {
			if err := sheet.Write(row...); err != nil {
				return err
			}
		}
		return sheet.Flush()
	}
	return r.show(list, func() {
		if len(list.Accounts) == 0 {
			r.note("No task has run in that time.")
			return
		}
		r.table(rows)
	})
}

// period reads a flag that says how far to look back.
func period(flag, value string) (time.Duration, error) {
	const century = 100 * 365 * 24 * time.Hour
	if value == "" {
		return 0, nil
	}
	var d jobs.Duration
	if err := d.UnmarshalText([]byte(value)); err != nil || d <= 0 {
		return 0, usagef("%s: %.60q is not a time above 0; write it like 90m, 12h or 30d", flag, value)
	}
	return min(time.Duration(d), century), nil
}
