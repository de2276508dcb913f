package redact

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"
)

func TestText(t *testing.T) {
	for _, c := range []struct{ secret, text, want string }{
		{"s3cret/a+b", `s3cret/a+b`, Mark},
		{"s3cret/a+b", `x s3cret\/a\u002Bb.`, "x " + Mark + "."},
		{"s3cret/a+b", `?k=s3cret%2fa%2Bb&`, "?k=" + Mark + "&"},
		{"s3cret/a+b", `\u00733cret/a+b`, Mark},
		{"s3cret/a+b", `s3cret/a+`, `s3cret/a+`},
		{"open sesame", "open+sesame open%20sesame", Mark + " " + Mark},
		{`back\slash"quote`, `back\\\\slash\\\"quote`, Mark},
		{"geheim-ü-😀", `geheim-\u00fc-\ud83d\ude00`, Mark},
		{"first line\nsecond line", "log: second line", "log: " + Mark},
		{"short", "short", "short"},
	} {
		if got := New(c.secret).Text(c.text); got != c.want {
			t.Errorf("%q in %s: got %s, want %s", c.secret, c.text, got, c.want)
		}
	}
}

func TestOverlappingSecretsLeaveNothing(t *testing.T) {
	for _, values := range [][]string{{"key:live_", "live_0123456"}, {"live_0123456", "live_0"}, {"live_0", "live_0123456"}} {
		got := New(values...).Text("a key:live_0123456.")
		if strings.Count(got, Mark+".") != 1 || strings.ContainsAny(got, "_123456") {
			t.Errorf("%q: got %s", values, got)
		}
	}
}

func TestANumberBecomesAString(t *testing.T) {
	got := New("12345678").JSON([]byte(`{"pin":-0.912345678e1,"text":"\"12345678","list":[12345678,1]}`))
	if want := `{"pin":"[redacted]","text":"\"[redacted]","list":["[redacted]",1]}`; string(got) != want {
		t.Errorf("got %s", got)
	}
}

// quote writes text as a JSON string, with each character in a spelling drawn at random.
func quote(random *rand.Rand, text string) string {
	var b strings.Builder
	for _, r := range text {
		plain, _ := json.Marshal(string(r))
		switch {
		case r != '\\' && r != '"' && random.IntN(8) == 0:
			for _, unit := range utf16.Encode([]rune{r}) {
				fmt.Fprintf(&b, `\u%04X`, unit)
			}
		case r == '/' && random.IntN(2) == 0:
			b.WriteString(`\/`)
		default:
			b.Write(plain[1 : len(plain)-1])
		}
	}
	return `"` + b.String() + `"`
}

func inPieces(random *rand.Rand, secrets *Secrets, message []byte) []byte {
	stream := Stream{Secrets: secrets}
	var out []byte
	for len(message) > 0 {
		size := min(len(message), 1+random.IntN(1<<random.IntN(12)))
		piece, _ := stream.Next(message[:size], true)
		out = append(out, piece...)
		message = message[size:]
	}
	piece, _ := stream.Next([]byte{}, false)
	return append(out, piece...)
}

func TestNoSpellingOrCutLetsASecretThrough(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	values := []string{"nokia-s3cret/+=", `pass"word\x`, "geheim-ü-😀", "20261231999", "under_score"}
	filler := []string{"", " ", "\n", `\`, `"`, "é", "2026", "s3cret", strings.Repeat("x", 700)}
	for range 2000 {
		secret := values[random.IntN(len(values))]
		before, after := filler[random.IntN(len(filler))], filler[random.IntN(len(filler))]
		text := before + secret + after
		nested, _ := json.Marshal(map[string]string{"env": text})
		message := fmt.Appendf(nil, `{"plain":%s,"nested":%s,"url":%q,"number":20261231999,"kept":"a\n\"b\\"}`,
			quote(random, text), mustMarshal(string(nested)), url.QueryEscape(text))
		secrets := New(secret)
		whole := secrets.JSON(message)
		var got struct{ Plain, Nested, URL, Kept string }
		if err := json.Unmarshal(whole, &got); err != nil {
			t.Fatalf("%s became %s: %v", message, whole, err)
		}
		unmarked := func(text string) bool { return !strings.Contains(text, Mark) || strings.Contains(text, secret) }
		if slices.ContainsFunc([]string{got.Plain, got.Nested, got.URL}, unmarked) || got.Kept != "a\n\"b\\" {
			t.Fatalf("%s became %s", message, whole)
		}
		if cut := inPieces(random, secrets, message); !bytes.Equal(cut, whole) {
			t.Fatalf("%s became %s whole, and %s in pieces", message, whole, cut)
		}
	}
}

func mustMarshal(text string) []byte {
	quoted, _ := json.Marshal(text)
	return quoted
}

func FuzzJSONStaysValid(f *testing.F) {
	f.Add("nokia-token", `{"a":"\nokia-token\\nokia-token"}`)
	f.Add(`abc","def`, `["abc","def"]`)
	f.Add("1234567", `[1234567e1,"1234567"]`)
	f.Fuzz(func(t *testing.T, secret, message string) {
		// Only a secret that is itself made of JSON's syntax could match that.
		if !json.Valid([]byte(message)) || !strings.ContainsAny(secret, "ghijkmopqvwxyz") || strings.Contains(secret, "\n") {
			t.Skip()
		}
		if got := New(secret).JSON([]byte(message)); !json.Valid(got) {
			t.Errorf("got %s", got)
		}
	})
}

func TestNames(t *testing.T) {
	for name := range strings.FieldsSeq(`API_TOKEN Authorization X-Api-Key apiKey PGPASSWORD --client-secret GITHUB_PAT
		AWS_SECRET_ACCESS_KEY OPENAI_KEY DB_PASS Cookie SESSION_ID Ocp-Apim-Subscription-Key TOKEN_2 sig
		PGPASS SSHPASS MYSQL_ROOTPASS --dbpass storepass PGPASS2`) {
		if !IsCredentialName(name) {
			t.Errorf("%s is taken for no credential", name)
		}
	}
	for name := range strings.FieldsSeq(`DATA_DIR HOST AUTHOR MAX_TOKENS TOKEN_URL PASSWORD_FILE AUTH_TYPE JIRA_PROJECT_KEY
		X-Auth-Request-User KEYBOARD PASSTHROUGH AWS_ACCESS_KEY_ID SESSION_TIMEOUT Notion-Version
		BYPASS PROXY_BYPASS NOPROXYBYPASS COMPASS --overpass GIT_ASKPASS LOWPASS KEEPASS_DATABASE PGPASS_FILE`) {
		if IsCredentialName(name) {
			t.Errorf("%s is taken for a credential", name)
		}
	}
}

func TestWhatIsFoundInSettings(t *testing.T) {
	dir := t.TempDir()
	for _, c := range []struct{ name, value, want string }{
		{"Authorization", "Bearer abc123456", "Bearer [redacted]"},
		{"Cookie", "sid=abc123456; theme=dark", "[redacted]"},
		{"DATABASE_URL", "pg://ana:sw%40rdfish@db.example/app", "pg://ana:[redacted]@db.example/app"},
		{"DATABASE_URL", "pg://ana:sw@rdfish@db.example", "pg://ana:[redacted]@db.example"},
		{"DATABASE_URL", "postgres://postgres:postgres@db.example", "postgres://postgres[redacted]db.example"},
		{"REMOTE", "https://x-access-token:abc123456@git.example/a", "https://x-access-token:[redacted]@git.example/a"},
		{"AUTH_URL", "https://auth:844321/a?v=2026-01-01&api_key=abc123456", "https://auth:844321/a?v=2026-01-01&api_key=[redacted]"},
		{"DSN", "Server=db.example;Password=abc123456;", "Server=db.example;Password=[redacted];"},
		{
			"HEADERS", `{"Authorization": "Bearer abc123456", "V": "2026-01-01"}`,
			`{"Authorization": "Bearer [redacted]", "V": "2026-01-01"}`,
		},
		{"GOOGLE_APPLICATION_CREDENTIALS", dir, dir},
		{"API_KEY", "/abc123456+/==", "[redacted]"},
		{"HOST", "db.internal.example", "db.internal.example"},
	} {
		if got := New(Find(c.name, c.value)...).Text(c.value); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
	if got := New(Find("Authorization", "Basic YW5hOnN3b3JkZmlzaA==")...).Text("swordfish"); got != Mark {
		t.Errorf("the password of Basic became %s", got)
	}
	args := []string{"--no-auth", "--verbose", "--token", "abc111111", "/srv/data", "--api-key=abc222222", "-H", "X-Auth: abc333333"}
	got := New(FindInArguments(args)...).Text(strings.Join(args, " "))
	if want := "--no-auth --verbose --token [redacted] /srv/data --api-key=[redacted] -H X-Auth: [redacted]"; got != want {
		t.Errorf("got %s", got)
	}
}

func BenchmarkCleanResult(b *testing.B) {
	message := bytes.Repeat([]byte(`{\"id\":12345,\"user\":\"a user's name\",\"url\":\"https://a.example/u\"},`), 14_000)
	secrets := New("ghp_R2d2C3po4Bb8R5d4Ig88L337K2so")
	b.SetBytes(int64(len(message)))
	for b.Loop() {
		secrets.JSON(message)
	}
}

func TestOrdinarySettingsAreNoCredentials(t *testing.T) {
	for setting := range strings.FieldsSeq(`POSTGRES_PASSWORD=postgres CLICKHOUSE_PASSWORD=clickhouse DB_PASS=password
		SESSION=default AUTH=required TOKEN_BUDGET=100000 SESSION_MAX_AGE=604800 SESSION_STORAGE=memory
		AUTH_STRATEGY=interactive KEY_COLUMN=customer --no-auth=server.js`) {
		name, value, _ := strings.Cut(setting, "=")
		if got := New(Find(name, value)...).Text(value); got != value {
			t.Errorf("%s became %s", setting, got)
		}
	}
	secrets := New(Find("DSN", "mysql://root:password@db")...)
	if got := secrets.Text("mysql://root:password@db has a password"); got != "mysql://root[redacted]db has a password" {
		t.Errorf("got %s", got)
	}
}

func TestIndexAgreesWithBytesIndex(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	draw := func(length int) []byte {
		text := make([]byte, length)
		for i := range text {
			text[i] = "u01\x80\x00"[random.IntN(5)]
		}
		return text
	}
	for range 20_000 {
		data, needle := draw(random.IntN(200)), draw(random.IntN(6))
		if got, want := index(data, needle), bytes.Index(data, needle); got != want {
			t.Fatalf("%q in %q: got %d, want %d", needle, data, got, want)
		}
	}
}
