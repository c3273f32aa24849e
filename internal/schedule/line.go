package schedule

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	cron "github.com/netresearch/go-cron"
)

const maxLine = 1000

var words = map[string]string{
	"@yearly": "0 0 1 1 *", "@annually": "0 0 1 1 *", "@monthly": "0 0 1 * *", "@weekly": "0 0 * * 0",
	"@daily": "0 0 * * *", "@midnight": "0 0 * * *", "@hourly": "0 * * * *",
}

// The rarest day, a fifth Monday in February, can be 40 years away.
var parser = cron.MustNewParser(cron.Second | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Extended).WithMaxSearchYears(41)

// parseLine reads tidy text. The result matches readings of a clock that are written as UTC.
func parseLine(text string) (*cron.SpecSchedule, error) {
	texts := strings.Fields(cmp.Or(words[text], text))
	switch {
	case len(text) > maxLine:
		return nil, fmt.Errorf("has %d bytes, and at most %d are allowed", len(text), maxLine)
	case strings.Contains(text, "TZ="):
		return nil, errors.New("cannot name a zone; use the key timezone")
	case strings.HasPrefix(text, "@") && words[text] == "":
		return nil, fmt.Errorf("%.60q is not one of @hourly, @daily, @midnight, @weekly, @monthly, @yearly, @annually and @every", text)
	case len(texts) == 5:
		texts = append([]string{"0"}, texts...)
	case len(texts) != 6:
		return nil, fmt.Errorf(`%.60q must have five fields (minute, hour, day of month, month, day of week), or six with seconds first, such as "30 2 * * *"`, text)
	}
	for i, f := range fields {
		items := strings.Split(texts[i], ",")
		for j := range items {
			var err error
			if items[j], err = f.check(items[j]); err != nil {
				return nil, err
			}
		}
		texts[i] = strings.Join(items, ",")
	}
	parsed, err := parser.Parse(strings.Join(texts, " "))
	if err != nil {
		return nil, fmt.Errorf("%.60q is not a cron line: %w", text, err)
	}
	line := parsed.(*cron.SpecSchedule)
	line.Location = time.UTC
	// As in crontab(5), one of the two fields of days is enough unless either starts with a star.
	line.DowOrDom = !strings.ContainsAny(texts[3][:1]+texts[5][:1], "*?")
	return line, nil
}

// field says what may stand between the commas of one field. The library alone
// would take 70-5 or an empty list for minutes, and its errors name no field.
type field struct {
	name, values string
	item         *regexp.Regexp
	// cycle is the number of values of a field of the time of day.
	cycle int
}

const (
	sixty    = `0?\d|[1-5]\d`
	monthDay = `0?[1-9]|[12]\d|3[01]`
	weekDay  = `0?[0-7]|SUN|MON|TUE|WED|THU|FRI|SAT`
)

func itemOf(value string, more ...string) *regexp.Regexp {
	usual := fmt.Sprintf(`([*?]|(%s)(-(%[1]s))?)(/0?[1-9]\d{0,3})?`, value)
	return regexp.MustCompile("^(" + strings.Join(append(more, usual), "|") + ")$")
}

var fields = [6]field{
	{"second", "0 to 59", itemOf(sixty), 60},
	{"minute", "0 to 59", itemOf(sixty), 60},
	{"hour", "0 to 23", itemOf(`0?\d|1\d|2[0-3]`), 24},
	{"day of month", "1 to 31, L, L-3, LW or 15W", itemOf(monthDay, `L(W|-\d\d?)?`, "("+monthDay+")W"), 0},
	{"month", "1 to 12 or JAN to DEC", itemOf(`0?[1-9]|1[0-2]|JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC`), 0},
	{dayOfWeek, "0 to 7, SUN to SAT, FRIL or FRI#3", itemOf(weekDay, "("+weekDay+")(L|#[1-5])"), 0},
}

const dayOfWeek = "day of week"

// check returns the item as the library spells it.
func (f field) check(item string) (string, error) {
	if !f.item.MatchString(item) {
		return "", fmt.Errorf("%.60q is no %s; write %s, or *, a range (1-5), a step (*/2) or a list (1,3)", item, f.name, f.values)
	}
	span, digits, _ := strings.Cut(item, "/")
	step, _ := strconv.Atoi(digits)
	switch {
	case f.cycle > 0 && step > f.cycle:
		return "", fmt.Errorf("%q cannot step by %d, as the count starts again after %d; for an even interval write @every %[2]d%.1[4]s", item, step, f.cycle-1, f.name)
	case f.cycle > 0 && step == f.cycle && (span == "*" || span == "0"):
		return "0", nil
	case f.name != dayOfWeek:
		return item, nil
	case step > 1 && !strings.ContainsAny(span, "*?") && !ascends(span):
		// Crons disagree on these, as Sunday is both 0 and 7.
		return "", fmt.Errorf("%q steps over the end of the week; list the days, such as MON,WED,FRI", item)
	}
	return strings.Replace(item, "L", "#L", 1), nil
}

var dayNumbers = strings.NewReplacer("SUN", "0", "MON", "1", "TUE", "2", "WED", "3", "THU", "4", "FRI", "5", "SAT", "6")

func ascends(weekDays string) bool {
	first, last, _ := strings.Cut(dayNumbers.Replace(weekDays), "-")
	return strings.TrimLeft(first, "0") < strings.TrimLeft(last, "0")
}
