package serverlist

import (
	"crypto/sha256"
	"fmt"
	"path"
	"regexp"
	"strings"
)

// maxName is the length of the longest server name.
const maxName = 24

var notAlphanumeric = regexp.MustCompile(`[^A-Za-z0-9]+`)

// serverNames returns the server name of each entry. An entry whose name is one already
// keeps it. Of the others, all that want the same name get a hash, so order plays no part.
func serverNames(entries []string) map[string]string {
	wanted := map[string]int{}
	for _, entry := range entries {
		wanted[simplify(entry)]++
	}
	names := map[string]string{}
	for _, entry := range entries {
		name := simplify(entry)
		if name == "" || len(name) > maxName || wanted[name] > 1 && name != entry {
			name = withHash(name, entry)
		}
		names[entry] = name
	}
	return names
}

// simplify drops the publisher of a name such as io.github.acme/tracker.
func simplify(entry string) string {
	return strings.ToLower(strings.Trim(notAlphanumeric.ReplaceAllString(path.Base(entry), "-"), "-"))
}

func withHash(name, entry string) string {
	sum := sha256.Sum256([]byte(entry))
	suffix := fmt.Sprintf("-%x", sum[:3])
	name = strings.TrimSuffix(name[:min(len(name), maxName-len(suffix))], "-")
	if name == "" {
		name = "server"
	}
	return name + suffix
}

// VariableName joins words into the name of an environment variable.
func VariableName(words ...string) string {
	name := notAlphanumeric.ReplaceAllString(strings.Join(words, "_"), "_")
	return strings.ToUpper(strings.Trim(name, "_"))
}
