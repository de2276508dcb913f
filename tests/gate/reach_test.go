package gate

import (
	"fmt"
	"slices"
	"testing"

	"github.com/caddy-reach/caddy-reach/tests/harness"
)

func TestDefaultCeilingIsRead(t *testing.T) {
	t.Parallel()
	g := harness.KeyedGate(t)
	for _, version := range []string{"", "2025-03-26", "2025-06-18", harness.Sessions, harness.Stateless} {
		harness.WantReach(t, g.In(version), g.Upstream, harness.Items, harness.Items[:1])
	}
}

func TestCeilingIsTheLowerOfTokenAndConfig(t *testing.T) {
	t.Parallel()
	g := harness.KeyedGate(t, "ceiling write")
	for i, level := range harness.RankedLevels {
		harness.WantReach(t, g.Caddy.Client(g.Caddy.Key(t, level, level)), g.Upstream, harness.Items, harness.Items[:min(i+1, 3)])
	}
}

func TestLevelOfATool(t *testing.T) {
	t.Parallel()
	const readOnly, destructive = `"readOnlyHint":true`, `"destructiveHint":true`
	for name, tc := range map[string]struct {
		rules string
		tools [][3]string // name, what it states, its level
	}{
		"what tools state": {"", [][3]string{
			{"get_silent", "", "delete"},
			{"read_only", readOnly, "read"},
			{"both_hints", readOnly + "," + destructive, "read"},
			{"destructive", destructive, "delete"},
			{"not_read_only", `"readOnlyHint":false`, "delete"},
			{"not_destructive", `"destructiveHint":false`, "write"},
			{"hint_as_text", `"readOnlyHint":"true"`, "delete"},
			{"staged", "stage", "stage"},
			{"unknown_word", "harmless", "activate"},
		}},
		"rules": {"write *issue*\nread get_* lowered launch\nstage get_draft*\nactivate publish_*\nread publish_now", [][3]string{
			{"delete_issue", destructive, "delete"},
			{"show_issue", readOnly, "write"},
			{"get_silent", "", "read"},
			{"get_draft", "", "stage"},
			{"get_unsafe", `"readOnlyHint":false`, "write"},
			{"lowered", destructive, "read"},
			{"launch", "activate", "activate"},
			{"publish_now", readOnly, "activate"},
		}},
		"annotations ignore": {"annotations ignore\nread get_*", [][3]string{
			{"read_only", readOnly, "delete"},
			{"staged", "stage", "delete"},
			{"get_destructive", destructive, "read"},
			{"get_live", "activate", "activate"},
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			lines := []string{tc.rules}
			for _, level := range harness.RankedLevels {
				lines = append(lines, fmt.Sprintf("endpoint /%s {\nceiling %[1]s\n}", level))
			}
			g := harness.OpenGate(t, lines...)
			var all, definitions []string
			for _, tool := range tc.tools {
				define := harness.Tool
				if tool[1] == "" || tool[1][0] == '"' {
					define = annotated
				}
				all, definitions = append(all, tool[0]), append(definitions, define(tool[0], tool[1]))
			}
			g.Upstream.SetTools(definitions...)

			for i, ceiling := range harness.RankedLevels {
				var permitted []string
				for _, tool := range tc.tools {
					if slices.Contains(harness.RankedLevels[:i+1], tool[2]) {
						permitted = append(permitted, tool[0])
					}
				}
				harness.WantReach(t, g.At(g.Caddy.URL+"/"+ceiling), g.Upstream, all, permitted)
			}
		})
	}
}

func TestListedHintsAgreeWithRules(t *testing.T) {
	t.Parallel()
	g := harness.OpenGate(t, "ceiling delete", "read lowered silent", "write raised", "delete doomed")
	g.Upstream.SetTools(annotated("lowered", `"readOnlyHint":false,"destructiveHint":true,"title":"Kept"`),
		`{"name":"silent","inputSchema":{}}`,
		annotated("raised", `"readOnlyHint":true`), annotated("doomed", `"readOnlyHint":true,"destructiveHint":false`))

	reply := g.List(t).WantTools(t, "lowered", "silent", "raised", "doomed")
	harness.WantText(t, reply.Body, `"title":"Kept"`)
	for i, want := range []string{"read", "read", "write", "delete"} {
		hints, got := reply.Result.Tools[i].Annotations, "delete"
		if string(hints.ReadOnlyHint) == "true" {
			got = "read"
		} else if string(hints.DestructiveHint) == "false" {
			got = "write"
		}
		if got != want {
			t.Errorf("the hints of tool %d say %s, want %s: %s", i, got, want, reply)
		}
	}
}

func TestGroupsGrantsAndDeny(t *testing.T) {
	t.Parallel()
	g := harness.KeyedGate(t, `
		ceiling read
		ceiling write for key:ana key:bo
		ceiling delete for key:ana
		group billing *_invoice {
			ceiling none
			ceiling write for key:ana
		}
		group drafts {
			ceiling stage
		}
		group careful void_* {
			ceiling read
		}
		deny secret_*
		deny get_user for key:bo`)
	g.Upstream.SetTools(harness.Tool("get_user", "read"), harness.Tool("edit_user", "write"), harness.Tool("drop_user", "delete"),
		harness.Tool("get_invoice", "read"), harness.Tool("pay_invoice", "write"), harness.Tool("void_invoice", "write"),
		`{"name":"draft","_meta":{"reach/level":"stage","reach/group":"drafts"}}`, harness.Tool("secret_get", "read"))
	all := []string{"get_user", "edit_user", "drop_user", "get_invoice", "pay_invoice", "void_invoice", "draft", "secret_get"}

	harness.WantReach(t, g.Client, g.Upstream, all, []string{"get_user", "edit_user", "drop_user", "get_invoice", "pay_invoice", "draft"})
	harness.WantReach(t, g.Caddy.Client(g.Caddy.Key(t, "bo", "delete")), g.Upstream, all, []string{"edit_user", "draft"})
	harness.WantReach(t, g.Caddy.Client(g.Caddy.Key(t, "cy", "delete")), g.Upstream, all, []string{"get_user", "draft"})
}

func TestRefusalExplainsItself(t *testing.T) {
	t.Parallel()
	g := harness.OpenGate(t, "group billing pay* {\nceiling stage\n}")
	g.Upstream.SetTools(harness.Tool("pay", "write"))
	harness.BothEras(t, func(t *testing.T, version string) {
		reply := g.In(version).Call(t, "pay", `{}`).WantToolError(t, "pay", "write", "stage", "billing", "othing was sent", "operator")
		if version == harness.Stateless && reply.Result.ResultType != "complete" {
			t.Errorf("no resultType: %s", reply)
		}
		g.In(version).Call(t, "no_such_tool", `{}`).WantError(t, 200, -32602, "no_such_tool")
	})
	g.Upstream.WantRequests(t, "tools/call", 0)
}

func TestLevelOfAMethod(t *testing.T) {
	t.Parallel()
	g := harness.OpenGate(t, "endpoint /none {\nceiling none\n}", "endpoint /read", "endpoint /delete {\nceiling delete\n}",
		"endpoint /rules {\nread method:acme/export\nwrite method:resources/read\n}")
	for method, passesAt := range map[string][]string{
		"ping":                {"none", "read", "delete", "rules"},
		"server/discover":     {"none", "read", "delete", "rules"},
		"resources/list":      {"read", "delete", "rules"},
		"prompts/get":         {"read", "delete", "rules"},
		"completion/complete": {"read", "delete", "rules"},
		"tasks/get":           {"read", "delete", "rules"},
		"resources/read":      {"read", "delete"},
		"acme/export":         {"delete", "rules"},
		"tasks/list":          nil,
	} {
		g.Upstream.Forget()
		for _, endpoint := range []string{"none", "read", "delete", "rules"} {
			reply := g.In(harness.Sessions).At(g.Caddy.URL+"/"+endpoint).Request(t, method, `{"name":"a","uri":"test://a"}`)
			if want := slices.Contains(passesAt, endpoint); (reply.Result != nil) != want || (reply.Error != nil) == want {
				t.Errorf("%s at /%s: want it to pass: %v, got %s", method, endpoint, want, reply)
			}
		}
		g.Upstream.WantRequests(t, method, len(passesAt))
	}

	client := g.At(g.Caddy.URL + "/read")
	client.In(harness.Sessions).Request(t, "acme/export", `{}`).WantError(t, 200, -32601)
	client.In(harness.Stateless).Request(t, "acme/export", `{}`).WantError(t, 404, -32601)
	client.In(harness.Stateless).Request(t, "tasks/list", `{}`).WantError(t, 404, -32601) // that revision removed it
}

func TestLogNamesWithheldToolsAndIdleRules(t *testing.T) {
	t.Parallel()
	g := harness.OpenGate(t, "ceiling stage", "read raed_item")
	g.List(t)
	g.List(t)
	g.Caddy.AwaitEntry(t, "stage", "write_item", "delete_item", "activate_item")
	g.Caddy.AwaitEntry(t, `"warn"`, "raed_item")

	g.Upstream.SetTools(harness.Tool("brand_new", "write"))
	g.List(t)
	g.Caddy.AwaitEntry(t, "brand_new")
	if lines := g.Caddy.Entries("delete_item"); len(lines) != 1 {
		t.Errorf("an unchanged list was logged %d times", len(lines))
	}
}

// annotated returns the definition of a tool with these annotations.
func annotated(name, annotations string) string {
	return `{"name":"` + name + `","inputSchema":{"type":"object"},"annotations":{` + annotations + `}}`
}
