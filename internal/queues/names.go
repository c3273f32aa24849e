package queues

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tender/tender/offers"
)

// PartitionAttribute is the agents' attribute that names their partition.
const PartitionAttribute = "partition"

const maxWord = 128

// FullName gives the one spelling of a queue's name: "Shop" is root.shop.
func FullName(name string) string {
	name = strings.ToLower(strings.TrimSpace(name))
	if name == "" || name == Root || strings.HasPrefix(name, Root+".") {
		return name
	}
	return Root + "." + name
}

// CheckName says what is wrong with a full name, if no queue can have it.
func CheckName(name string) error {
	if !validName.MatchString(name) || strings.Count(name, ".") > MaxDepth {
		return fmt.Errorf(`%.80q is no queue's name; write it as root.team.group: at most %d parts after root, each of up to 64 letters, digits, "-" and "_"`, name, MaxDepth)
	}
	return nil
}

// PartitionName spells a partition as an agent's attribute shows it. Mesos takes
// what looks like a number for one, so 03 and 3.0 are both 3.
func PartitionName(text string) (string, error) {
	if strings.ContainsAny(text, ",;|*[]{}") {
		return "", fmt.Errorf("%.60q must name one partition, without any of , ; | * [ ] { }", text)
	}
	if err := checkWord(text); err != nil {
		return "", err
	}
	attributes, err := offers.ParseAttributes(PartitionAttribute + ":" + text)
	if err != nil {
		return "", err
	}
	name := offers.AttributeText(attributes[0])
	return name, checkWord(name)
}

func checkWord(text string) error {
	if text == "" || len(text) > maxWord || !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }) {
		return fmt.Errorf("%.60q must be a name of 1 to %d bytes, without spaces or control characters", text, maxWord)
	}
	return nil
}
