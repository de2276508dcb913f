package serverlist

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

// summary has a line for each server, with only the fields that are set.
func summary(servers []Server) (lines []string) {
	testdata, _ := filepath.Abs("testdata")
	for _, s := range servers {
		line := fmt.Sprintln(s.Name, s.Transport, s.Command, s.Env, s.Dir, s.URL, s.Headers, s.Enabled, s.Disabled)
		if s.LeftOut != nil {
			line = fmt.Sprint(s.Name, ": ", s.LeftOut)
		}
		line = strings.NewReplacer("map[]", "", "[]", "", "map[", "[", testdata, "PROJECT").Replace(line)
		lines = append(lines, strings.Join(strings.Fields(line), " "))
	}
	return lines
}

func readSaved(t *testing.T, text string) ([]Server, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "servers")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Read(path)
}

func TestEachClientsFile(t *testing.T) {
	for name, value := range map[string]string{"TOKEN": "t", "INPUT_API_KEY": "k", "HOME": "/ana", "ROOT": ""} {
		t.Setenv(name, value)
	}
	for file, want := range map[string][]string{
		"claude_desktop_config.json": {
			"files 0 [npx -y files /srv 8080] [TOKEN:{env.TOKEN}]",
			"events 2 https://example.com/sse",
			"old: it is disabled",
			`remote 0 [npx mcp-remote --header Authorization:$\{AUTH\}] [AUTH:Bearer x]`,
		},
		".cursor/mcp.json": {
			"api 1 https://example.com/mcp [X-Key:{env.TOKEN}]",
			"notes 0 [notes-server /ana/notes] [GREETING:good day] PROJECT",
		},
		".vscode/mcp.json": {
			"tracker 0 [tracker] [KEY:{env.INPUT_API_KEY} PORT:80 REGION:eu] PROJECT/tools",
			"picked: only the editor knows ${command:pick}: write the value itself",
		},
		"config.toml": {
			"my-figma 1 https://example.com/mcp " +
				"[Authorization:Bearer {env.TOKEN} X-Key:{env.INPUT_API_KEY} X-Region:eu]",
			`docs 0 [docs $\{TOKEN\}] [INPUT_API_KEY:{env.INPUT_API_KEY} MODE:fast TOKEN:{env.TOKEN}] /srv ` +
				"[search] [a*b]",
		},
	} {
		servers, err := Read(filepath.Join("testdata", file))
		if got := summary(servers); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: %v\n%s", file, err, strings.Join(got, "\n"))
		}
	}
}

func TestOneServerSavedInManyWays(t *testing.T) {
	t.Parallel()
	const entry = `{"a": {"command": "café", "args": ["x"]}}`
	here, _ := os.Getwd()
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(`{"servers": ` + entry + `}`)
	for _, text := range []string{
		wide,
		"\ufeff{\r\n\"mcpServers\": " + entry + "\r\n} // the end",
		`{"editor.fontSize": 12, "mcp": {"servers": ` + entry + `}}`,
		fmt.Sprintf(`{"projects": {%q: {"mcpServers": %s}, "/other": {"mcpServers": {"b": {}}}}}`, here, entry),
		"\ufeff[mcp_servers.a]\r\ncommand = 'café'\r\nargs = ['x',]",
	} {
		servers, err := readSaved(t, text)
		if got := summary(servers); err != nil || !slices.Equal(got, []string{"a 0 [café x]"}) {
			t.Errorf("%q gave %q, %v", text, got, err)
		}
	}
}

func TestAFaultIsNamedAndQuotesNoValue(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		`{"mcpServers": {"a": {"env": {"K": hunter22}}}}`:          "line 1, column 36",
		"[mcp_servers.a]\ncommand = hunter22":                      "line 2, column 11",
		`{"mcpServers": []}`:                                       `"mcpServers" has a value of the wrong type`,
		`{"mcpServers": {}}`:                                       "lists no servers",
		`{"servers": {"a": {"url": "${input:my.key}"}}}`:           "a needs the environment variable INPUT_MY_KEY",
		"[mcp_servers.a]\nurl='x'\nbearer_token_env_var='NOT_SET'": "a needs the environment variable NOT_SET",
	} {
		_, err := readSaved(t, text)
		if said := fmt.Sprint(err); !strings.Contains(said, want) || strings.Contains(said, "hunter22") {
			t.Errorf("%s gave %v, want %s", text, err, want)
		}
	}
}

func TestServerNamesAreDistinctInAnyOrder(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("long-", 6)
	entries := []string{"a-b", "a.b", "A_B", "", "日本", "中文", long + "1", long + "2"}
	names := serverNames(entries)
	slices.Reverse(entries)
	valid := regexp.MustCompile(`^[a-z0-9-]{1,24}$`)
	seen := map[string]bool{}
	for entry, name := range serverNames(entries) {
		if name != names[entry] || seen[name] || !valid.MatchString(name) {
			t.Errorf("%q is called %q, and %q in the other order", entry, name, names[entry])
		}
		seen[name] = true
	}
	if names["a-b"] != "a-b" {
		t.Errorf("a-b became %s", names["a-b"])
	}
}
