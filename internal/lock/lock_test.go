package lock

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caddy-reach/caddy-reach/internal/plain"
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
	l, digests := Lock{"/mcp": Tools{}}, map[string]string{}
	for range 500 {
		name := randomText(r)
		definition, err := json.Marshal(map[string]any{
			"name": name, "x" + randomText(r): randomText(r),
			"inputSchema": map[string]any{randomText(r): []any{json.Number("1.0"), json.Number("9007199254740993"), nil, struct{}{}}},
		})
		if err == nil {
			err = l["/mcp"].Add(definition)
		}
		if err != nil {
			t.Fatal(err)
		}
		digests[toolsfilter.Digest(definition)] = name
	}
	if err := l.Write(path); err != nil {
		t.Fatal(err)
	}
	if text, _ := os.ReadFile(path); strings.ContainsFunc(string(text), func(r rune) bool { return r != '\n' && plain.Hidden(r) }) {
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
		if f.Pins("/other").Check(name, digest) == "" || f.Pins("/mcp").Check(name+"x", digest) == "" || f.Pins("/mcp").Check(name, "") == "" {
			t.Errorf("the pin of %q holds for something else", name)
		}
	}
}

func TestWhatIsNoLock(t *testing.T) {
	for _, text := range []string{
		"", "null", "{}", "[]", `{"version":1}`, `{"version":2,"endpoints":{}}`, `{"version":1,"endpoints":{"/mcp":[{}]}}`,
		`{"version":1,"endpoints":{"/mcp":[],"/mcp":[]}}`, "<<<<<<< HEAD\n" + `{"version":1,"endpoints":{}}`,
	} {
		if _, err := parse([]byte(text)); err == nil {
			t.Errorf("%q was read as a lock", text)
		}
	}
}

func ExampleChange() {
	before, after := Tools{}, Tools{}
	_ = before.Add([]byte(`{"name":"a","inputSchema":{"properties":{"id":{}}},"annotations":{"readOnlyHint":true}}`))
	_ = after.Add([]byte(`{"name":"a","inputSchema":{"properties":{"id":{},"key":{"type":"string"}}},"annotations":{"readOnlyHint":false}}`))
	fmt.Print(Compare(Lock{"/mcp": before}, Lock{"/mcp": after})[0])
	// Output:
	// changed  /mcp a
	//   - annotations.readOnlyHint: true
	//   + annotations.readOnlyHint: false
	//   + inputSchema.properties.key.type: "string"
}
