package main

import (
	"slices"
	"strings"

	"github.com/tender/tender/client"
)

// widestGraph is how many lines may run side by side before a drawing is no help.
const widestGraph = 24

// pipelineRows has a row for each job, beside the graph unless that is too wide.
func pipelineRows(stages []client.Stage) [][]string {
	rows := [][]string{{"JOB", "STATE", "AFTER", "NOTE"}}
	for _, stage := range stages {
		var note string
		if stage.HeldUpBy != "" {
			note = "held up by " + stage.HeldUpBy
		} else if stage.Run != nil {
			note = runText(*stage.Run)
		}
		rows = append(rows, []string{stage.Name, stage.State, shorten(strings.Join(stage.After, ",")), note})
	}
	if graph := drawGraph(stages); graph != nil {
		for i, line := range append([]string{"PIPELINE"}, graph...) {
			rows[i] = slices.Insert(rows[i], 0, line)
		}
	}
	return rows
}

// drawGraph gives a line for each job. A line runs down from each job to its last
// child, and enters each child from the side. It gives nil for a graph that is too wide.
func drawGraph(stages []client.Stage) (lines []string) {
	children := map[string]int{}
	for _, stage := range stages {
		for _, parent := range stage.After {
			children[parent]++
		}
	}
	var columns [widestGraph]string // whose line runs in each
	for _, stage := range stages {
		left, right := widestGraph, -1
		for i, name := range columns {
			if slices.Contains(stage.After, name) {
				left, right = min(left, i), i
			}
		}
		// Left to right reads best, but a long chain has to turn back.
		own := right + 1 + slices.Index(columns[right+1:], "")
		if own <= right || own >= widestGraph/3 {
			if own = slices.Index(columns[:], ""); own < 0 {
				return nil
			}
		}
		left, right = min(left, own), max(right, own)
		var line strings.Builder
		for i, name := range columns {
			mark := " "
			switch {
			case i == own:
				mark = "●"
			case slices.Contains(stage.After, name):
				children[name]--
				mark = joints[joint{i > left, i < right, children[name] > 0}]
			case name != "":
				mark = "│"
			case left < i && i < right:
				mark = "─"
			}
			if line.WriteString(mark); left <= i && i < right {
				line.WriteString("─")
			} else {
				line.WriteString(" ")
			}
			if i == own {
				columns[i] = stage.Name
			}
			if children[columns[i]] == 0 {
				columns[i] = ""
			}
		}
		lines = append(lines, strings.TrimRight(line.String(), " "))
	}
	return lines
}

// joint says where a line that comes from above goes on.
type joint struct{ left, right, down bool }

var joints = map[joint]string{
	{right: true}: "╰", {left: true}: "╯", {left: true, right: true}: "┴",
	{right: true, down: true}: "├", {left: true, down: true}: "┤", {left: true, right: true, down: true}: "┼",
}
