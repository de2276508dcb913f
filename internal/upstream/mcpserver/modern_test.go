package mcpserver_test

import (
	"net/http"
	"testing"
	"testing/synctest"

	"github.com/caddy-reach/caddy-reach/internal/protocol/rawjson"
	"github.com/caddy-reach/caddy-reach/internal/protocol/wire"
)

// modern sends a modern request. meta adds to its _meta, or replaces a member.
func (f *fixture) modern(method, params string, meta ...rawjson.Member) *answer {
	f.t.Helper()
	full := rawjson.Set(wire.Meta(nil, wire.Modern, []byte("{}"), nil), meta...)
	withMeta := rawjson.Set([]byte(params), rawjson.M("_meta", full))
	return f.post("", `"id":7,"method":"`+method+`","params":`+string(withMeta))
}

func TestDiscoverDescribesTheBackendInTheModernForm(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		newFixture(t).modern(wire.Discover, "{}").want(`"result":{` +
			`"capabilities":{"tools":{"listChanged":true},"resources":{"subscribe":true}},` +
			`"_meta":{"io.modelcontextprotocol/serverInfo":{"name":"notes","version":"1"}},` +
			`"supportedVersions":["2026-07-28","2025-11-25","2025-06-18","2025-03-26"],"resultType":"complete"}`)
	})
}

func TestModernRefusals(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.modern("ping", "{}").wantRefusal(http.StatusNotFound, wire.CodeMethodNotFound)
		f.modern(wire.ToolsList, "{}", rawjson.M(wire.MetaVersion, []byte(`"2099-01-01"`))).
			wantRefusal(http.StatusBadRequest, wire.CodeBadVersion)
		f.modern(wire.ToolsList, "{}", rawjson.M(wire.MetaCapabilities, nil)).
			wantRefusal(http.StatusBadRequest, wire.CodeInvalidParams)
		f.modern(wire.ToolsList, "{}", rawjson.M(wire.MetaLogLevel, []byte(`"loud"`))).
			wantRefusal(http.StatusBadRequest, wire.CodeInvalidParams)
		f.modern(wire.ToolsCall, `{"name":"ask"}`).want(cannotAsk)
	})
}

func TestMissingResourceHasTheCodeOfTheClientsEra(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.modern("resources/read", `{"uri":"file:///missing"}`).want(`"code":-32602`)
		f.post("", `"id":1,"method":"resources/read","params":{"uri":"file:///missing"}`).want(`"code":-32002`)
	})
}

func TestModernClientGetsOnlyTheLogThatItAsksFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.modern(wire.ToolsCall, `{"name":"log"}`).want("result")
		f.modern(wire.ToolsCall, `{"name":"log"}`, rawjson.M(wire.MetaLogLevel, []byte(`"info"`))).want("error", "result")
	})
}

func TestListenGrantsWhatTheBackendOffers(t *testing.T) {
	const granted = `"notifications":{"toolsListChanged":true,"resourceSubscriptions":["file:///a"]}`
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		stream := f.modern(wire.Listen,
			`{"notifications":{"toolsListChanged":true,"promptsListChanged":true,"resourceSubscriptions":["file:///a"]}}`)
		listener := <-f.listeners
		if err := listener.Notify(wire.Request(nil, wire.ToolsChanged, nil)); err != nil {
			t.Fatal(err)
		}
		stream.want(granted, `list_changed","params":{"_meta":{"`+wire.MetaSubscription+`":7}}`)
	})
}
