package convert

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	weekDays   = []string{"SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"}
	quartzDays = strings.NewReplacer("SUN", "1", "MON", "2", "TUE", "3", "WED", "4", "THU", "5", "FRI", "6", "SAT", "7")
	quartzDay  = regexp.MustCompile(`^([1-7])(L|#[1-5])?$`)
	quartzSpan = regexp.MustCompile(`^([1-7])(?:-([1-7]))?(?:/([1-7]))?$`)
	// Singularity counts the days as cron does only in these forms.
	cronDays = regexp.MustCompile(`^(\d+|[0-7]-[0-7]|([0-7],)+[0-7]?)$`)
)

// cronLine reads a schedule of Singularity, which is for Quartz or else is like cron's.
func cronLine(v *value, isQuartz bool) string {
	const second, dayOfMonth, dayOfWeek, year = 0, 3, 5, 6
	fields := strings.Fields(strings.ToUpper(v.text()))
	if len(fields) == 5 && !isQuartz {
		fields = slices.Insert(fields, second, "0")
	}
	switch {
	case len(fields) != 6 && len(fields) != 7:
		v.refuse("%.60q is not a schedule; Quartz has six or seven fields, such as 0 30 2 * * ?, and cron five", v.text())
		return ""
	case len(fields) == 7 && fields[year] != "*":
		v.refuse("a schedule of Tender has no year; take it out, and add schedule_from and schedule_until to the job")
		return ""
	}
	for i, field := range fields {
		if field == "?" {
			fields[i] = "*"
		} else if strings.HasPrefix(field, "/") {
			fields[i] = "*" + field
		}
	}
	if fields[dayOfWeek] != "*" && fields[dayOfMonth] != "*" {
		if isQuartz {
			v.refuse("Quartz takes a day of the month or a day of the week, and ? for the other")
			return ""
		}
		v.note("left out: the day of the month, which Singularity too ignores beside a day of the week")
		fields[dayOfMonth] = "*"
	}
	if !isQuartz && fields[dayOfWeek] == "0-7" {
		v.note("Singularity took 0-7 for Sunday to Sunday, which is that day alone; write * for every day")
		fields[dayOfWeek] = "0"
	}
	if isQuartz || !cronDays.MatchString(fields[dayOfWeek]) {
		fields[dayOfWeek] = namedDays(v, fields[dayOfWeek])
	}
	if fields = fields[:year]; fields[second] == "0" {
		fields = fields[1:]
	}
	return strings.TrimSuffix(strings.Join(fields, " "), ",")
}

// namedDays writes Quartz's days of the week by name, as its Sunday is 1 and cron's 0.
func namedDays(v *value, field string) string {
	if field == "*" {
		return field
	}
	number := func(digit string) int { n, _ := strconv.Atoi(digit); return n - 1 }
	var days []string
	for item := range strings.SplitSeq(strings.Replace(quartzDays.Replace(field), "*", "1-7", 1), ",") {
		if item == "L" {
			item = "7"
		}
		if one := quartzDay.FindStringSubmatch(item); one != nil {
			days = append(days, weekDays[number(one[1])]+one[2])
			continue
		}
		span := quartzSpan.FindStringSubmatch(item)
		if span == nil {
			v.refuse("%.60q is no day of the week in Quartz; write 1 to 7 or SUN to SAT", item)
			return field
		}
		first, last, step := number(span[1]), number(span[2]), max(number(span[3])+1, 1)
		if span[2] == "" {
			last = 6
		}
		if step == 1 && first < last {
			days = append(days, weekDays[first]+"-"+weekDays[last])
			continue
		}
		for i := 0; i <= (last-first+7)%7; i += step {
			days = append(days, weekDays[(first+i)%7])
		}
	}
	return strings.Join(days, ",")
}
