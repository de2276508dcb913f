package scaffold

import (
	"strings"
	"testing"
)

func TestHide(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ given, want string }{
		{"postgres://ana:hunter22@db/x", "postgres://ana:{env.S_PASSWORD}@db/x"},
		{"postgres://postgres:postgres@db", "postgres://postgres:{env.S_PASSWORD}@db"},
		{"redis://:p@ss%2Fword@{env.HOST}", "redis://:{env.S_PASSWORD}@{env.HOST}"},
		{"root:hunter22@tcp(db)/x", "root:{env.S_PASSWORD}@tcp(db)/x"},
		{"--api-key|abc|abc.js", "--api-key|{env.S_API_KEY}|abc.js"},
		{"--password=a", "--password={env.S_SECRET}"},
		{"--token|first-token|--token|other-token", "--token|{env.S_TOKEN}|--token|{env.S_TOKEN_2}"},
		{"--token|a-long-enough-token|/a-long-enough-token", "--token|{env.S_TOKEN}|/{env.S_TOKEN}"},
		{"--header|Authorization: Bearer abcdef", "--header|Authorization: Bearer {env.S_SECRET}"},
		{"https://h/s/Ab3dEfGhIjKlMnOpQrStUv/mcp", "https://h/s/{env.S_SECRET}/mcp"},
		{"sk-Ab3dEfGhIjKlMnOpQrStUv", "{env.S_SECRET}"},
		{`{"token":"abc\u0064efg"}`, "{env.S_SECRET}"},
		{"--token|{env.MINE}|--auth|true", "--token|{env.MINE}|--auth|true"},
		{`--header|Authorization:$\{AUTH\}`, `--header|Authorization:$\{AUTH\}`},
	} {
		hidden := new(Variables).Hide(Upstream{Server: "s", Words: strings.Split(c.given, "|")})
		if got := strings.Join(hidden.Words, "|"); got != c.want {
			t.Errorf("%s became %s, want %s", c.given, got, c.want)
		}
	}
}
