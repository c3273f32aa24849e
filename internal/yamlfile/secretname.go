package yamlfile

import "regexp"

var secretName = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,128}$`)

// IsSecretName reports whether a job file can name a secret so, and thus whether one may be stored so.
func IsSecretName(name string) bool { return secretName.MatchString(name) }
