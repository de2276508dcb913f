package lock

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caddy-reach/caddy-reach/internal/text/safetext"
	"github.com/caddy-reach/caddy-reach/toolsfilter"
)

func randomText(r *rand.Rand) string {
	runes := []rune("a\"\\<\n\r\x00\x1b\x7f\u0085\u00a0\u202e\u2028\ufeff\ufe0f\U000e0041é😀 ")
	text := make([]rune, 1+r.IntN(8))
	for i := range text {
		text[i] = runes[r.IntN(len(runes))]
	}
	return string(text)
}

func TestWhatIsWrittenIsPinnedAndVisible(t *testing.T) {
	r, path := rand.New(rand.NewPCG(1, 2)), filepath.Join(t.TempDir(), "lock.json")
	l, digests := Lock{"/mcp": NewServer()}, map[string]string{}
	for range 500 {
		name := randomText(r)
		definition, err := json.Marshal(map[string]any{
			"name": name, "x" + randomText(r): randomText(r),
			"inputSchema": map[string]any{randomText(r): []any{json.Number("1.0"), json.Number("9007199254740993"), nil, struct{}{}}},
		})
		if err == nil {
			err = l["/mcp"].Tools.Add(definition)
		}
		if err != nil {
			t.Fatal(err)
		}
		digests[toolsfilter.Digest(definition)] = name
	}
	if err := l.Write(path); err != nil {
		t.Fatal(err)
	}
	if text, _ := os.ReadFile(path); strings.ContainsFunc(string(text), func(r rune) bool { return r != '\n' && safetext.Hidden(r) }) {
		t.Error("the file has characters that a reviewer cannot see")
	}
	f := NewFile(path)
	if !f.Load() || f.Load() {
		t.Error("only the first load should be news")
	}
	for digest, name := range digests {
		if why := f.Pins("/mcp").Check(name, digest); why != "" {
			t.Errorf("%q: %s", name, why)
		}
		if f.Pins("/other").Check(name, digest) == "" ||
			f.Pins("/mcp").Check(name+"x", digest) == "" || f.Pins("/mcp").Check(name, "") == "" {
			t.Errorf("the pin of %q holds for something else", name)
		}
	}
}

func TestWhatIsNoLock(t *testing.T) {
	for _, text := range []string{
		"", "null", "{}", "[]", `{"version":1}`, `{"version":3,"endpoints":{}}`, `{"version":1,"endpoints":{"/mcp":[{}]}}`,
		`{"version":1,"endpoints":{"/mcp":[],"/mcp":[]}}`, "<<<<<<< HEAD\n" + `{"version":1,"endpoints":{}}`,
	} {
		if _, err := parse([]byte(text)); err == nil {
			t.Errorf("%q was read as a lock", text)
		}
	}
}

func TestDamageIsFoundByItsLine(t *testing.T) {
	const text = "\ufeff{\n\"version\": 1,\n\"endpoints\": {\"/mcp\": [\n<<<<<<< HEAD\n]}}"
	if _, err := parse([]byte(text)); err == nil || !strings.HasPrefix(err.Error(), "line 4: invalid character '<'") {
		t.Errorf("got %v", err)
	}
	for end := range len(text) {
		if _, err := parse([]byte(text[:end])); err == nil {
			t.Errorf("%q was read as a lock", text[:end])
		}
	}
}

func ExampleChange() {
	before, after := Named{}, Named{}
	_ = before.Add([]byte(`{"name":"a","inputSchema":{"properties":{"id":{}}},"annotations":{"readOnlyHint":true}}`))
	_ = after.Add([]byte(`{"name":"a","inputSchema":{"properties":{"id":{},` +
		`"key":{"type":"string"}}},"annotations":{"readOnlyHint":false}}`))
	fmt.Print(Compare(Lock{"/mcp": {Tools: before}}, Lock{"/mcp": {Tools: after}})[0])
	// Output:
	// changed  /mcp a
	//   - annotations.readOnlyHint: true
	//   + annotations.readOnlyHint: false
	//   + inputSchema.properties.key.type: "string"
}

func TestANumberIsPinnedByItsValue(t *testing.T) {
	values := [][]string{
		{"1", "1.0", "1e0", "10E-1", "0.01e+2"}, {"-1", "-1.00"}, {"10", "1e1", "10.0"}, {"0", "0.0", "0e5"}, {"0.1", "1e-1", "0.10"},
		{"0.00001", "1e-05"}, {"100.5", "1005e-1"}, {"9007199254740993", "9007199254740993.0"}, {"9007199254740992"},
		{"1e99999999999"}, {"1e99999999998"}, {`"1"`}, {`"1.0"`}, {`"\"1"`}, {`"\"1.0"`}, {`["\\",1]`, `["\\",1.0]`}, {"[1,0]"},
	}
	lockOf := func(value string) Lock {
		l, err := parse([]byte(`{"version":1.0,"endpoints":{"/mcp":[{"name":"a","maximum":` + value + `}]}}`))
		if err != nil {
			t.Fatal(err)
		}
		return l
	}
	for i, spellings := range values {
		for _, spelling := range spellings {
			for j, others := range values {
				if same := Compare(lockOf(spelling), lockOf(others[0])) == nil; same != (i == j) {
					t.Errorf("%s and %s: the same is %v", spelling, others[0], same)
				}
			}
		}
	}
}
