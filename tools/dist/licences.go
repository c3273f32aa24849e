package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var notice = regexp.MustCompile(`(?i)^(licen[cs]e|copying|notice)`)

// licences gives the licences and notices of the modules in a target's binary, whose terms ask for that.
func (r release) licences(target string) ([]file, error) {
	const format = `{{if .Standard}}go {{.Root}}{{else if not .Module.Main}}{{.Module.Path}}@{{.Module.Version}} {{.Module.Dir}}{{end}}`
	listed, err := r.goFor(target, "list", "-deps", "-f", format, "./cmd/tender").Output()
	if err != nil {
		return nil, fmt.Errorf("listing the modules for %s: %w", target, err)
	}
	var files []file
	for _, line := range slices.Compact(slices.Sorted(strings.Lines(string(listed)))) {
		module, dir, _ := strings.Cut(strings.TrimSpace(line), " ")
		entries, err := os.ReadDir(dir)
		if err != nil {
			return nil, err
		}
		entries = slices.DeleteFunc(entries, func(e os.DirEntry) bool { return e.IsDir() || !notice.MatchString(e.Name()) })
		if len(entries) == 0 {
			return nil, fmt.Errorf("%s has no licence in %s", module, dir)
		}
		for _, entry := range entries {
			data, err := os.ReadFile(filepath.Join(dir, entry.Name()))
			if err != nil {
				return nil, err
			}
			files = append(files, file{"licenses/" + module + "/" + entry.Name(), 0o644, data})
		}
	}
	return files, nil
}
