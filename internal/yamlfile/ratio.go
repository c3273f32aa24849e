package yamlfile

import (
	"fmt"
	"strconv"
	"strings"
)

// ParseRatio reads a number above 0 and up to most, which may be written as a percentage.
func ParseRatio(text string, most float64) (float64, error) {
	digits, percent := strings.CutSuffix(text, "%")
	ratio, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
	if percent {
		ratio /= 100
	}
	if err != nil || !(ratio > 0 && ratio <= most) {
		return 0, fmt.Errorf("%.60q is not a number above 0 and up to %v; write it like 82%% or 0.82", text, most)
	}
	return ratio, nil
}
