package serverlist

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Find returns the clients' files, of this folder and of the user, that list servers.
func Find() (found []string) {
	settings, _ := os.UserConfigDir() // without it, those files are not found
	var seen []string
	for _, path := range []string{
		".mcp.json",
		"mcp.json",
		filepath.Join(".cursor", "mcp.json"),
		filepath.Join(".vscode", "mcp.json"),
		filepath.Join(".codex", "config.toml"),
		filepath.Join(home(), ".claude.json"),
		filepath.Join(home(), ".cursor", "mcp.json"),
		filepath.Join(cmp.Or(os.Getenv("CODEX_HOME"), filepath.Join(home(), ".codex")), "config.toml"),
		filepath.Join(settings, "Claude", "claude_desktop_config.json"),
		filepath.Join(settings, "Code", "User", "mcp.json"),
	} {
		whole, _ := filepath.Abs(path)
		if _, err := open(path); err == nil && !slices.Contains(seen, whole) {
			found = append(found, path)
			seen = append(seen, whole)
		}
	}
	return found
}

// projectOf returns the folder of the project that a file belongs to, or "".
func projectOf(path string) string {
	path, err := filepath.Abs(path)
	if err != nil {
		return ""
	}
	folder := filepath.Dir(path)
	if slices.Contains([]string{".vscode", ".cursor", ".codex"}, filepath.Base(folder)) {
		folder = filepath.Dir(folder)
	} else if filepath.Base(path) != ".mcp.json" {
		return ""
	}
	if folder == home() {
		return ""
	}
	return folder
}

// home returns the user's home folder, or "".
func home() string {
	folder, _ := os.UserHomeDir()
	return folder
}

func expandHome(path string) string {
	if path == "~" || strings.HasPrefix(path, "~/") {
		return cmp.Or(home(), "~") + path[1:]
	}
	return path
}
