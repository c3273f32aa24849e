package workload

import (
	"bytes"
	"fmt"
	"io"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tender/tender/internal/agentfile"
	"github.com/tender/tender/internal/queues"
	"github.com/tender/tender/internal/yamlfile"
)

// Format is a kind of file.
type Format string

// The formats of files with jobs.
const (
	Scenario Format = "scenario"
	SLS      Format = "sls"
	Rumen    Format = "rumen"
	SWF      Format = "swf"
	Alibaba  Format = "alibaba"
)

// These are only ever detected.
const (
	slsNodes     Format = "an SLS node file"
	alibabaNodes Format = "an Alibaba node list"
	slsSynth     Format = "an SLS SYNTH file"
)

// Formats lists those that Read takes.
func Formats() []Format { return []Format{Scenario, SLS, Rumen, SWF, Alibaba} }

// Read reads a file with jobs. An empty format is told from the content. Agents,
// if given, take the place of any that the file has.
func Read(filename string, from io.Reader, format Format, agents []agentfile.Agent) (*Workload, error) {
	return ReadWithQueues(filename, from, format, agents, nil)
}

// ReadWithQueues is Read with queues that, if given, take the place of a
// scenario's, and configure those that a trace names.
func ReadWithQueues(filename string, from io.Reader, format Format, agents []agentfile.Agent, tree *queues.Tree) (*Workload, error) {
	text, err := readText(filename, from)
	if err != nil {
		return nil, err
	}
	if format == "" {
		format = detect(text)
	}
	t := newTrace(filename, text, agents)
	switch format {
	case Scenario:
		return readScenario(filename, text, agents, tree)
	case SLS:
		err = t.readSLS()
	case Rumen:
		err = t.readRumen()
	case SWF:
		err = t.readSWF()
	case Alibaba:
		err = t.readPods()
	case slsSynth:
		err = t.errorf(0, "this is %s, which is not supported; give an SLS job file or a Rumen trace", format)
	default:
		err = t.errorf(0, "this is %s, and has no jobs; give it with --agents, beside a file that has", format)
	}
	if err != nil {
		return nil, err
	}
	return t.workload(tree)
}

// ReadAgents reads an agents file, an SLS node file or an Alibaba node list.
func ReadAgents(filename string, from io.Reader) (agents []agentfile.Agent, notes []string, err error) {
	text, err := readText(filename, from)
	if err != nil {
		return nil, nil, err
	}
	t := newTrace(filename, text, nil)
	switch format := detect(text); format {
	case Scenario:
		agents, err = agentfile.Read(filename, text)
		return agents, nil, err
	case slsNodes:
		err = t.readSLSNodes()
	case alibabaNodes:
		err = t.readNodeList()
	default:
		err = t.errorf(0, "this file has jobs (%s), not agents; give an agents file, %s or %s", format, slsNodes, alibabaNodes)
	}
	if err == nil && len(t.agents) == 0 {
		err = t.errorf(0, "the file lists no node")
	}
	if err != nil {
		return nil, nil, err
	}
	return t.agents, t.notes(), nil
}

func readText(filename string, from io.Reader) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(from, unicode.BOMOverride(transform.Nop)), maxBytes+1))
	var cause string
	switch {
	case err != nil:
		return nil, err
	case len(text) > maxBytes:
		cause = fmt.Sprintf("the file is larger than %d MiB; simulate a part of it", maxBytes>>20)
	case bytes.IndexByte(text, 0) >= 0:
		cause = "the file is not text; unpack it if it is compressed, or save it as UTF-8"
	case len(bytes.TrimSpace(text)) == 0:
		cause = "the file is empty"
	case bytes.IndexByte(text, '\n') < 0: // Excel's "CSV (Macintosh)" ends lines with CR
		return bytes.ReplaceAll(text, []byte("\r"), []byte("\n")), nil
	default:
		return text, nil
	}
	return nil, &yamlfile.Error{File: filename, Cause: cause}
}

var (
	// The first of these keys in a JSON file is one of its outermost object.
	tellingKey = regexp.MustCompile(`(?i)"(agents|queues|jobs|job\.[a-z.]+|num\.nodes|jobID|mapTasks|rack|nodes|workloads)"\s*:`)
	swfStart   = regexp.MustCompile(`^(;|\d+([ \t,;]+-?[\d.]+){3})`)
)

func detect(text []byte) Format {
	start := bytes.TrimSpace(text[:min(len(text), 1<<20)])
	if bytes.IndexAny(start, "{[/") == 0 {
		var key string
		if found := tellingKey.FindSubmatch(start); found != nil {
			key = strings.ToLower(string(found[1]))
		}
		switch {
		case strings.HasPrefix(key, "job.") || key == "num.nodes":
			return SLS
		case key == "jobid" || key == "maptasks":
			return Rumen
		case key == "rack" || key == "nodes":
			return slsNodes
		case key == "workloads":
			return slsSynth
		}
		return Scenario
	}
	if header, found := findHeader(text); found {
		if header.has("sn") || header.has("model") {
			return alibabaNodes
		}
		return Alibaba
	}
	if swfStart.Match(start) {
		return SWF
	}
	return Scenario
}
