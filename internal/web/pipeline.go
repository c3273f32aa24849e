package web

import (
	"fmt"
	"slices"

	"github.com/tender/tender/client"
)

// The measures of a graph, in pixels.
const (
	nodeWidth, nodeHeight = 176, 50
	columnWidth           = nodeWidth + 56
	rowHeight             = nodeHeight + 22
	// A pipeline of more than maxNodes is cut down to the job's parents and children.
	maxNodes = 40
)

// graph has no nodes for a job that is in no pipeline.
type graph struct {
	Width, Height, Omitted int
	Nodes                  []node
	Edges                  []string
}

type node struct {
	client.Stage
	X, Y int
	This bool
}

func (v *visit) graph(name string) (graph, error) {
	pipeline, err := v.framework.Pipeline(name)
	if err != nil || len(pipeline.Jobs) < 2 {
		return graph{}, err
	}
	return layOut(pipeline.Jobs, name), nil
}

// layOut puts each stage one column to the right of its last parent, and as level with that as there is room.
func layOut(stages []client.Stage, name string) (g graph) {
	if all := len(stages); all > maxNodes {
		parents := stages[slices.IndexFunc(stages, func(s client.Stage) bool { return s.Name == name })].After
		parents = parents[:min(len(parents), maxNodes/2)]
		stages = slices.DeleteFunc(stages, func(s client.Stage) bool {
			return s.Name != name && !slices.Contains(parents, s.Name) && !slices.Contains(s.After, name)
		})
		stages = stages[:min(len(stages), maxNodes)]
		g.Omitted = all - len(stages)
	}
	placed, freeFrom := map[string]node{}, map[int]int{}
	for _, stage := range stages {
		n := node{Stage: stage, This: stage.Name == name}
		for _, above := range stage.After {
			if parent, shown := placed[above]; shown && parent.X+columnWidth > n.X {
				n.X, n.Y = parent.X+columnWidth, parent.Y
			}
		}
		n.Y = max(n.Y, freeFrom[n.X])
		freeFrom[n.X], placed[n.Name], g.Nodes = n.Y+rowHeight, n, append(g.Nodes, n)
		g.Width, g.Height = max(g.Width, n.X+nodeWidth), max(g.Height, n.Y+rowHeight)
		for _, above := range stage.After {
			if parent, shown := placed[above]; shown {
				g.Edges = append(g.Edges, edge(parent, n))
			}
		}
	}
	return g
}

// edge passes the columns between its ends in the gap below a row, where no node hides it.
func edge(from, to node) string {
	const gap = columnWidth - nodeWidth
	bend := func(x, y, toY int) string { return fmt.Sprintf("C%d,%d %[1]d,%[3]d %d,%[3]d", x+gap/2, y, toY, x+gap) }
	x, y := from.X+nodeWidth, from.Y+nodeHeight/2
	path := fmt.Sprintf("M%d,%d", x, y)
	if x+gap < to.X {
		lane := min(from.Y, to.Y) + (nodeHeight+rowHeight)/2
		path += bend(x, y, lane) + fmt.Sprintf("H%d", to.X-gap)
		x, y = to.X-gap, lane
	}
	return path + bend(x, y, to.Y+nodeHeight/2) + "m-6,-4l6,4l-6,4"
}
