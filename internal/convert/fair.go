package convert

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tender/tender/internal/queues"
	"github.com/tender/tender/internal/yamlfile"
)

// FairScheduler reads the one allocation file of YARN's fair scheduler.
func FairScheduler(files []File, _ Options) Result {
	if len(files) != 1 {
		return Result{Refusals: []*Note{{Cause: "a cluster has one tree of queues; import one allocation file"}}}
	}
	top, fault := parseXML(files[0])
	if fault != nil {
		return Result{Refusals: []*Note{fault}}
	}
	a := allocations{file: files[0].Name}
	var im importer
	if a.read(top); len(a.refusals) == 0 {
		im.Queues = a.build()
	}
	im.keep(&a.verdict, "")
	return im.Result
}

// allocations is an allocation file on its way to a queues file.
type allocations struct {
	verdict
	file string
	// standard has what every queue starts from.
	standard queues.Spec
	specs    []queues.Spec
	// sources has the place of each spec.
	sources []setting
	// listed counts, for each queue with a list, the users who may submit to it.
	listed   int
	preempts bool
}

// setting is an element with its path.
type setting struct {
	*element
	of   *allocations
	path string
}

func (s setting) at(cause string) *Note {
	return &Note{File: s.of.file, Line: s.line, Key: s.path, Cause: cause}
}

func (s setting) note(format string, args ...any) {
	s.of.notes = append(s.of.notes, s.at(fmt.Sprintf(format, args...)))
}

func (s setting) refuse(format string, args ...any) { s.of.fault(s.at(fmt.Sprintf(format, args...))) }

func (s setting) child(e *element) setting {
	return setting{e, s.of, s.path + "/" + yamlfile.Key("", e.name)}
}

func (s setting) value() string { return strings.TrimSpace(string(s.text)) }

func (s setting) number() float64 {
	number, err := strconv.ParseFloat(s.value(), 64)
	if err != nil || !(number >= -1 && number < 1<<63+1) {
		s.refuse("expected a number that is not negative, found %.60q", s.value())
	}
	return number
}

func (a *allocations) read(top *element) {
	file := setting{top, a, "allocations"}
	if !strings.EqualFold(top.name, "allocations") {
		file.refuse("the file starts with <%.60s>, so it is not the fair scheduler's", top.name)
		return
	}
	a.standard.Policy = queues.Fair
	root := &element{name: "queue", line: top.line, attributes: map[string]string{"name": queues.Root}}
	var inherited queues.Spec
	for _, e := range top.children {
		if isQueue(e) {
			root.children = append(root.children, e)
		} else {
			a.general(file.child(e), &inherited)
		}
	}
	if i := slices.IndexFunc(root.children, func(e *element) bool { return queueName(e) == queues.Root }); i >= 0 {
		if len(root.children) > 1 {
			file.child(root.children[i]).refuse("there are queues beside root, and YARN too refuses that; put them inside it")
		}
		root = root.children[i]
	}
	if !slices.ContainsFunc(root.children, func(e *element) bool { return isQueue(e) && queueName(e) == "default" }) {
		root.children = append(root.children, &element{name: "queue", line: root.line, attributes: map[string]string{"name": "default"}})
	}
	a.queue(setting{root, a, queues.Root}, nil, nil)
	if len(a.specs) > 0 {
		spec := &a.specs[0]
		spec.PreemptMin, spec.PreemptFair = cmp.Or(spec.PreemptMin, inherited.PreemptMin), cmp.Or(spec.PreemptFair, inherited.PreemptFair)
	}
}

func isQueue(e *element) bool {
	return strings.EqualFold(e.name, "queue") || strings.EqualFold(e.name, "pool")
}

var notInQueue = regexp.MustCompile(`[^a-z0-9_-]+`)

func queueName(e *element) string {
	return notInQueue.ReplaceAllString(strings.ToLower(strings.TrimSpace(e.attributes["name"])), "-")
}

// general reads an element beside the queues. Some are only root's, and are inherited from there.
func (a *allocations) general(s setting, root *queues.Spec) {
	switch strings.ToLower(s.name) {
	case "defaultqueueschedulingpolicy", "defaultqueueschedulingmode":
		a.standard.Policy = s.policy()
	case "queuemaxappsdefault":
		a.standard.MaxRunningJobs = s.count()
	case "queuemaxresourcesdefault":
		a.standard.Max = s.maximum()
	case "defaultminsharepreemptiontimeout":
		root.PreemptMin = s.timeout()
	case "defaultfairsharepreemptiontimeout", "fairsharepreemptiontimeout":
		root.PreemptFair = s.timeout()
	case "user", "usermaxappsdefault":
		s.note("left out: Tender limits queues, not users")
	case "queueplacementpolicy":
		s.note("left out: a job names its queue, which must exist, or is in root.default")
	default:
		s.lose()
	}
}

// lose notes an element that Tender has no place for.
func (s setting) lose() {
	switch name := strings.ToLower(s.name); {
	case name == "maxamshare" || name == "queuemaxamsharedefault":
		if share, _ := strconv.ParseFloat(s.value(), 64); share != 0.5 && share != -1 {
			s.note("left out: a job of Tender has no application master")
		}
	case strings.HasSuffix(name, "fairsharepreemptionthreshold"):
		s.note("left out: Tender has no threshold for a queue's fair share")
	case name == "allowpreemptionfrom":
		if !strings.EqualFold(s.value(), "true") {
			s.note("left out: tasks beyond a queue's share can always be preempted")
		}
	case name == "maxchildresources":
		s.note("left out: Tender makes no queues on demand")
	case strings.Contains(name, "reservation"):
		s.note("left out: Tender has no reservations for a time to come")
	default:
		s.note("left out: unknown element")
	}
}

// queue adds a queue and those in it. above has the specs of its ancestors, and submit is its parent's list.
func (a *allocations) queue(q setting, above []queues.Spec, submit []string) {
	if len(a.specs) >= queues.MaxQueues {
		q.of.fault(&Note{File: a.file, Cause: fmt.Sprintf("there are more than %d queues", queues.MaxQueues)})
		return
	}
	spec := a.standard
	spec.Name = q.path
	var children, access []setting
	var minimum setting
	for _, e := range q.children {
		switch s := q.child(e); strings.ToLower(e.name) {
		case "queue", "pool":
			children = append(children, setting{e, a, q.path + "." + queueName(e)})
		case "weight":
			if spec.Weight = s.number(); spec.Weight >= 0 && spec.Weight < 0.001 {
				spec.Weight = 0.001
				s.note("the weight is 0.001, the least that Tender has")
			}
		case "schedulingpolicy", "schedulingmode":
			spec.Policy = s.policy()
		case "minresources":
			spec.Min, minimum = s.resources(), s
			maps.DeleteFunc(spec.Min, func(_ string, l queues.Limit) bool { return l.Value == 0 })
		case "maxresources":
			spec.Max = s.maximum()
		case "maxcontainerallocation":
			spec.MaxTask = s.amounts()
		case "maxrunningapps":
			spec.MaxRunningJobs = s.count()
		case "minsharepreemptiontimeout":
			spec.PreemptMin = s.timeout()
		case "fairsharepreemptiontimeout":
			spec.PreemptFair = s.timeout()
		case "aclsubmitapps", "acladministerapps":
			access = append(access, s)
		default:
			s.lose()
		}
	}
	q.checkAttributes(len(children))
	above = append(slices.Clip(above), spec)
	minimum.lowerTo(spec.Min, above)
	own := q.submitters(access, submit)
	if !slices.Equal(own, submit) && (submit != nil || own[0] != everyone) {
		spec.Submit = own
	}
	if spec.Weight == 1 {
		spec.Weight = 0
	}
	if spec.Policy == queues.DRF {
		spec.Policy = ""
	}
	a.specs, a.sources = append(a.specs, spec), append(a.sources, q)
	for _, child := range children {
		a.queue(child, above, own)
	}
}

func (s setting) checkAttributes(children int) {
	switch name := strings.TrimSpace(s.attributes["name"]); {
	case name == "" || strings.Contains(name, "."):
		s.refuse(`a queue needs a name without ".", as in YARN`)
	case name != queueName(s.element):
		s.note(`the queue %.64q has this name, as Tender's are lower-case letters, digits, "-" and "_"`, name)
	}
	for _, name := range slices.Sorted(maps.Keys(s.attributes)) {
		if name == "type" && s.attributes[name] == "parent" && children == 0 {
			s.note("the queue takes jobs itself, as it has no children and Tender makes none on demand")
		} else if name != "type" && name != "name" {
			s.note("left out: unknown attribute %.60q", name)
		}
	}
}

// lowerTo keeps a minimum within the maximums, as YARN does in effect.
func (s setting) lowerTo(minimum queues.Limits, above []queues.Spec) {
	for _, name := range slices.Sorted(maps.Keys(minimum)) {
		for _, spec := range above {
			if most, limited := spec.Max[name]; limited && most.Percent == minimum[name].Percent && most.Value < minimum[name].Value {
				minimum[name] = most
				s.note("%.60s is lowered to the maximum of %s", name, spec.Name)
			}
		}
	}
}

const (
	everyone = "*"
	// nobody stands in a list that has no user, as an empty one would let everyone in.
	nobody = "(nobody)"
)

// submitters gives who may submit to a queue. In YARN that is whoever may submit to or
// administer it or a queue above, where in Tender a list replaces the one above.
func (s setting) submitters(lists []setting, above []string) []string {
	const most = 100_000
	if s.of.listed > most {
		s.of.fault(&Note{File: s.of.file, Cause: fmt.Sprintf("the queues' lists of users come to more than %d names", most)})
		return []string{everyone}
	}
	isSubmit := func(list setting) bool { return strings.EqualFold(list.name, "aclSubmitApps") }
	if above == nil && !slices.ContainsFunc(lists, isSubmit) {
		above = []string{everyone}
	}
	if len(lists) == 0 {
		return above
	}
	var users []string
	open := slices.Contains(above, everyone)
	for _, list := range lists {
		if list.value() == everyone {
			users = append(users, everyone)
			continue
		}
		// A line break and its indentation are no part of the list, but a space at its start says that it has no users.
		text := string(list.text)
		if strings.HasPrefix(strings.TrimLeft(text, "\r"), "\n") {
			text = list.value()
		}
		names, groups, _ := strings.Cut(text, " ")
		users = slices.AppendSeq(users, strings.FieldsFuncSeq(names, func(r rune) bool { return r == ',' || r <= ' ' }))
		switch {
		case open:
			list.note("left out: a queue above, or root by default, lets everyone submit, so in YARN too this keeps nobody out")
		case strings.TrimSpace(groups) != "":
			list.note("left out: the groups %.60q, as Tender has none; add their users to submit", strings.TrimSpace(groups))
		case !isSubmit(list) && list.value() != "":
			list.note("its users may submit, but only a job's owner and admins may stop it")
		}
	}
	users = slices.DeleteFunc(slices.Concat(users, above), func(user string) bool { return user == nobody })
	switch s.of.listed += len(users); {
	case slices.Contains(users, everyone):
		return []string{everyone}
	case above == nil && !slices.ContainsFunc(lists, func(list setting) bool { return !isSubmit(list) }):
		lists[0].note("Tender keeps to the lists, where YARN let everyone submit, since root has no aclAdministerApps")
	}
	if len(users) == 0 {
		return []string{nobody}
	}
	return slices.Compact(slices.Sorted(slices.Values(users)))
}

func (s setting) policy() queues.Policy {
	name := strings.ToLower(s.value())
	switch strings.TrimPrefix(name, "org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.policies.") {
	case "fair", "fairsharepolicy":
		return queues.Fair
	case "fifo", "fifopolicy":
		return queues.FIFO
	case "drf", "dominantresourcefairnesspolicy":
	default:
		s.refuse("%.130q is not one of fair, drf and fifo, and Tender loads no policy of your own", s.value())
	}
	return queues.DRF
}

// count is nil for Java's largest int, which stands for no limit.
func (s setting) count() *int {
	number := s.number()
	if number >= 1<<31-1 {
		return nil
	} else if number != float64(int(number)) {
		s.refuse("expected a whole number, found %.60q", s.value())
	}
	return new(int(number))
}

// timeout is nil for a negative one, which is inherited.
func (s setting) timeout() *time.Duration {
	seconds := s.number()
	if seconds < 0 {
		return nil
	}
	if !s.of.preempts {
		s.of.preempts = true
		s.note("Tender will preempt, which YARN did only with yarn.scheduler.fair.preemption; remove each preempt_after if that was off")
	}
	return new(time.Duration(min(seconds, time.Duration(forever).Seconds()) * float64(time.Second)))
}

// build returns nil if Tender would not take the queues.
func (a *allocations) build() *queues.Tree {
	tree, err := queues.Build(a.specs)
	if err == nil {
		// Only a file's reader checks the names of resources and users.
		_, err = queues.Read("", tree.File())
	}
	if fault, ok := errors.AsType[*queues.Error](err); ok {
		a.sources[fault.Index].refuse("as a queue of Tender, %s: %s", fault.Key, fault.Cause)
	} else if fault, ok := errors.AsType[*Note](err); ok {
		a.fault(&Note{File: a.file, Cause: "as a queues file, " + fault.Key + ": " + fault.Cause})
	}
	if err != nil {
		return nil
	}
	return tree
}
