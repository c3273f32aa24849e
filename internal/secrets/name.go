package secrets

import "regexp"

var validName = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,128}$`)

// ValidName reports whether a secret may be so named, in the store and in a job.
func ValidName(name string) bool { return validName.MatchString(name) }
