package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/tender/tender/client"
)

// recommend shows the proposal for a job, or with "" for each, and may apply them.
func (r remote) recommend(ctx context.Context, job, minDataText string, apply bool) error {
	minData, err := period("--min-data", minDataText)
	if err != nil {
		return err
	}
	all := make([]client.Recommendation, 1)
	if job == "" {
		all, err = r.Recommendations(ctx, minData)
	} else {
		all[0], err = r.Recommendation(ctx, job, minData)
	}
	if err != nil {
		return err
	}
	var refusals []error
	for i, rec := range all {
		// A job that was named is sent in any case, so that a refusal is the command's failure.
		if apply && (job != "" || applicable(rec)) {
			if applied, err := r.ApplyRecommendation(ctx, rec.Job, minData, rec.Version); err != nil {
				refusals = append(refusals, err)
			} else {
				all[i] = applied
			}
		}
	}
	shown := r.show(client.RecommendationList{Recommendations: all}, func() {
		r.tableOr(recommendationRows(all), "There are no jobs.")
		r.explainSizes(all, apply)
		if !apply && slices.ContainsFunc(all, applicable) {
			r.note("--apply rolls that out.")
		}
		if slices.ContainsFunc(all, func(rec client.Recommendation) bool { return rec.Verdict == client.TooLittleData }) && minData > time.Minute {
			r.note("To judge by less, add a flag such as --min-data 1m.")
		}
	})
	return errors.Join(append(refusals, shown)...)
}

func applicable(rec client.Recommendation) bool {
	return rec.Verdict == client.Resize && rec.Refusal == ""
}

func recommendationRows(all []client.Recommendation) [][]string {
	rows := [][]string{{"JOB", "VERDICT", "CPUS", "CPUS-P99/PEAK", "MEM", "MEM-P99/PEAK", "SAMPLES", "SINCE", "AGE", "FREES-CPUS", "FREES-MEM"}}
	for _, rec := range all {
		change := func(name string) string {
			if rec.Proposed[name] == rec.Current[name] {
				return amount(name, rec.Current[name])
			}
			return amount(name, rec.Current[name]) + "→" + amount(name, rec.Proposed[name])
		}
		e, verdict := rec.Evidence, rec.Verdict
		if rec.AppliedVersion != 0 {
			verdict = "resized"
		}
		cpus, mem := statsOf(e.CPUs), statsOf(e.MemBytes)
		rows = append(rows, []string{
			rec.Job, verdict, change("cpus"), cpuMeasure.of(cpus.P99, cpus.Max), change("mem"), memMeasure.of(mem.P99, mem.Max),
			strconv.Itoa(e.Samples), age(e.From), age(e.Until), signed("cpus", rec.Frees["cpus"]), signed("mem", rec.Frees["mem"]),
		})
	}
	return rows
}

// signed is amount for what may be negative.
func signed(name string, n float64) string {
	if n < 0 {
		return "-" + amount(name, -n)
	}
	return amount(name, n)
}

func (c console) explainSizes(all []client.Recommendation, apply bool) {
	var lines []string
	var resizes int
	var cpus, mem float64
	for _, rec := range all {
		for _, note := range rec.Notes {
			lines = append(lines, fmt.Sprintf("%s: %s.", rec.Job, note))
		}
		if rec.Refusal != "" {
			lines = append(lines, fmt.Sprintf("%s: --apply leaves it out, as %s.", rec.Job, rec.Refusal))
		}
		if rec.AppliedVersion != 0 {
			lines = append(lines, fmt.Sprintf("%s is now at version %d. Put cpus: %s and mem: %s into its file, or the next apply of that undoes this.",
				rec.Job, rec.AppliedVersion, number(rec.Proposed["cpus"]), number(rec.Proposed["mem"])))
		}
		if rec.Verdict == client.Resize && (!apply || rec.AppliedVersion != 0) {
			resizes, cpus, mem = resizes+1, cpus+rec.Frees["cpus"], mem+rec.Frees["mem"]
		}
	}
	switch sum := signed("cpus", cpus) + " cpus and " + signed("mem", mem); {
	case resizes > 0 && apply:
		lines = append(lines, fmt.Sprintf("Resizing %s frees %s.", count(resizes, "job"), sum))
	case resizes > 0:
		lines = append(lines, fmt.Sprintf("Resizing %s would free %s.", count(resizes, "job"), sum))
	case apply:
		lines = append(lines, "Nothing was changed.")
	}
	if len(lines) > 0 {
		c.say("")
	}
	for _, line := range lines {
		c.say("%s", line)
	}
}
