package lock

import (
	"bytes"
	"os"
	"testing"

	"github.com/caddy-reach/caddy-reach/toolsfilter"
)

// frozenLock was written by the first release. Users have such files, so never make it again.
const frozenLock = "testdata/format-1.lock.json"

func TestReleasedLockFileStillPins(t *testing.T) {
	f := NewFile(frozenLock)
	f.Load()
	if problem := f.Problem(); problem != "" {
		t.Fatal(problem)
	}
	listed := []byte(`{
		"name":"get_order",
		"title":"Read one order, in € or £.",
		"description":"Read one order, in € or £.",
		"inputSchema":{"type":"object",
			"properties":{"id":{"type":"integer","maximum":9007199254740993},
			"page_size":{"type":"number","default":1.0}},"required":["id"],"additionalProperties":false},
		"annotations":{"readOnlyHint":true,"destructiveHint":false},
		"_meta":{"reach/level":"read","reach/group":"orders"}
	}`)
	if why := f.Pins("/mcp").Check("get_order", toolsfilter.Digest(listed)); why != "" {
		t.Error(why)
	}
	changed := bytes.Replace(listed, []byte("Read one"), []byte("Read any"), 1)
	if f.Pins("/mcp").Check("get_order", toolsfilter.Digest(changed)) == "" {
		t.Error("a changed definition passes")
	}
	for _, key := range []string{"/mcp", "/not-in-the-file"} {
		pins := f.Pins(key)
		if pins.PinsGuidance() || pins.CheckPrompt([]byte(`{"name":"a"}`)) != "" || !pins.HasInstructions("Hello.") {
			t.Errorf("%s: prompts or instructions are withheld", key)
		}
	}
}

func TestReleasedLockFileIsWrittenAgainUnchanged(t *testing.T) {
	released, err := os.ReadFile(frozenLock)
	if err != nil {
		t.Fatal(err)
	}
	l, err := parse(released)
	if err != nil {
		t.Fatal(err)
	}
	written, err := l.marshal()
	if err != nil || !bytes.Equal(written, released) {
		t.Errorf("%v:\n%s", err, written)
	}
}
