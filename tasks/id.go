package tasks

import (
	"strconv"
	"strings"
)

// ID is what a task's ID is made of. Its text, such as web.2.k3f9a2xq-17, is safe
// as a directory name if the job's name is. Epoch and Seq alone make it unique.
type ID struct {
	Job      string
	Instance uint32
	// Epoch is a random word for one life of the scheduler, without "." or "-".
	Epoch string
	// Seq counts the tasks of all jobs.
	Seq uint64
}

func (id ID) String() string {
	b := append(append(make([]byte, 0, 192), id.Job...), '.')
	b = append(strconv.AppendUint(b, uint64(id.Instance), 10), '.')
	b = append(append(b, id.Epoch...), '-')
	return string(strconv.AppendUint(b, id.Seq, 10))
}

// ParseID reads what String wrote, and gives false for any other text.
func ParseID(text string) (ID, bool) {
	rest, seqText := cutLast(text, '-')
	rest, epoch := cutLast(rest, '.')
	job, instanceText := cutLast(rest, '.')
	seq, seqOK := parseNumber(seqText, 64)
	instance, instanceOK := parseNumber(instanceText, 32)
	if !seqOK || !instanceOK || job == "" || epoch == "" {
		return ID{}, false
	}
	return ID{Job: job, Instance: uint32(instance), Epoch: epoch, Seq: seq}, true
}

func cutLast(text string, separator byte) (before, after string) {
	i := strings.LastIndexByte(text, separator)
	return text[:max(i, 0)], text[i+1:]
}

func parseNumber(text string, bits int) (uint64, bool) {
	n, err := strconv.ParseUint(text, 10, bits)
	return n, err == nil && (text[0] != '0' || text == "0")
}
