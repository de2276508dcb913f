package policy

import (
	"strings"
	"testing"
)

func TestArgumentRules(t *testing.T) {
	p := mustNew(t, Config{
		Ceilings: []CeilingRule{{Ceiling: CeilingWrite}},
		Levels: []LevelRule{
			{Level: Read, Tools: []string{"manage"}, When: `args.action in ["get", "list"]`},
			{Level: Stage, Tools: []string{"manage"}, When: `args.draft`},
			{Level: Read, Tools: []string{"drop*", "publish"}, When: `args.dry`},
			{Level: Delete, Tools: []string{"query"}, When: `args.sql.lowerAscii().contains("drop") || args.exists(name, name == "force")`},
			{Level: Activate, Tools: []string{"save"}, When: `has(args.live) && args.live == true`},
		},
		Deny: []DenyRule{
			{Tools: []string{"kube*"}, When: `args.namespace == "prod" && !("sre" in user.teams)`},
			{Tools: []string{"get_user"}, When: `args.ids.exists(id, id == 1) || args.?filter.?role.orValue("") != ""`},
		},
	})
	tools := map[string]Tool{
		"manage": {Destructive: True}, "drop_all": {Destructive: True}, "publish": {Level: Activate},
		"query": {ReadOnly: True}, "save": {Level: Stage}, "kubectl": {ReadOnly: True}, "get_user": {ReadOnly: True},
	}
	for _, tc := range []struct {
		tool, arguments string
		level           Level
		want            Verdict
		says            string
	}{
		{"manage", `{"action":"get"}`, Read, Allowed, "by the rule for `args.action in"},
		{"manage", `{"action":"get","draft":true}`, Stage, Allowed, ""},
		{"manage", `{"action":"get","draft":"true"}`, Stage, Allowed, "cannot be evaluated"},
		{"get_user", `{"ids":[],"filter":"{\"role\":\"admin\"}"}`, Read, Denied, "cannot be evaluated"},
		{"query", `{"sql":"","Force":1}`, Read, Ambiguous, ""},
		{"manage", `{"action":"purge"}`, Delete, AboveCeiling, "This call of manage"},
		{"manage", `{"action":["get"]}`, Delete, AboveCeiling, ""},
		{"manage", ``, Delete, AboveCeiling, ""},
		{"manage", `{"action":"get","Action":"purge"}`, Delete, Ambiguous, `"Action" could be read as "action"`},
		{"manage", `"{\"action\":\"get\"}"`, Delete, Ambiguous, "not an object"},
		{"drop_all", `{"dry":true}`, Delete, AboveCeiling, ""},
		{"publish", `{"dry":true}`, Activate, Never, ""},
		{"query", `{"sql":"select 1"}`, Read, Allowed, ""},
		{"query", `{"sql":"DROP x"}`, Delete, AboveCeiling, ""},
		{"query", `{}`, Delete, AboveCeiling, "cannot be evaluated: no such key: sql"},
		{"save", `{}`, Stage, Allowed, ""},
		{"save", `{"live":false}`, Stage, Allowed, ""},
		{"save", `{"live":"true"}`, Activate, Never, "string is compared with bool"},
		{"save", `{"LIVE":true}`, Activate, Ambiguous, ""},
		{"kubectl", `{"namespace":"dev","x":1,"X":1e999}`, Read, Allowed, ""},
		{"kubectl", `{"namespace":"pr\u006fd"}`, Read, Denied, "denied to you when `args.namespace"},
		{"kubectl", `{"namespace":null}`, Read, Denied, ""},
		{"kubectl", `{"namespace":"prod\u0000"}`, Read, Ambiguous, "NUL"},
		{"kubectl", `{"namespace":"dev","nameſpace":"prod"}`, Read, Ambiguous, ""},
		{"get_user", `{"ids":[2,3.5]}`, Read, Allowed, ""},
		{"get_user", `{"ids":[2,1.0e0]}`, Read, Denied, ""},
		{"get_user", `{"ids":["1"]}`, Read, Denied, ""},
		{"get_user", `{"ids":[9007199254740993]}`, Read, Ambiguous, "too large"},
		{"get_user", `{"ids":[],"filter":{"Role":"admin"}}`, Read, Ambiguous, ""},
	} {
		tool := tools[tc.tool]
		tool.Name = tc.tool
		d := p.Classify(tool).Decide(&Caller{Token: CeilingDelete}, []byte(tc.arguments))
		if d.Level != tc.level || d.Verdict != tc.want || !strings.Contains(d.Explain(), tc.says) {
			t.Errorf("%s %s: %v, %v: %s", tc.tool, tc.arguments, d.Level, d.Verdict, d.Explain())
		}
	}

	sre := &Caller{Teams: []string{"sre"}, Token: CeilingRead}
	if d := p.Classify(Tool{Name: "kubectl", ReadOnly: True}).Decide(sre, []byte(`{"namespace":"prod"}`)); !d.Allowed() {
		t.Error(d.Explain())
	}
	for name, want := range map[string]bool{
		"manage": true, "query": true, "kubectl": true, "drop_all": false, "publish": false, "save": false,
	} {
		tool := tools[name]
		tool.Name = name
		if got := p.Classify(tool).Listing(sre).Allowed(); got != want {
			t.Errorf("%s is listed: %v", name, got)
		}
	}
}

func TestConditionMistakes(t *testing.T) {
	for when, want := range map[string]string{
		`args.x ==`: "Syntax error", `namespace_ == "x"`: "it can use args.<name>", `user.mail == "x"`: "it can use",
		`user.email`: "true or false", `user.email == 1`: "no matching overload", `args.x.matches("(")`: "regexp",
	} {
		_, err := New(Config{Deny: []DenyRule{{Tools: []string{"x"}, When: when, Source: "f:1"}}})
		if err == nil || !strings.Contains(err.Error(), want) || !strings.HasPrefix(err.Error(), "f:1: when") {
			t.Errorf("%s: %v", when, err)
		}
	}
}

func TestACallIsAllowedOnlyIfItsToolIsListed(t *testing.T) {
	forAll(t, func(d draw, cfg Config, tool Tool, caller *Caller) (bool, bool) {
		for i := range cfg.Levels {
			cfg.Levels[i].When = pick(d, "", "", "args.a", "!args.b")
		}
		class := mustNew(t, cfg).Classify(tool)
		call := class.Decide(caller, []byte(pick(d, `{}`, `{"a":true}`, `{"a":false,"b":false}`)))
		return call.Allowed(), class.Listing(caller).Allowed() && call.Level <= class.Worst() && tool.Level != Activate
	})
}

func BenchmarkArgumentRule(b *testing.B) {
	rule := LevelRule{Level: Read, Tools: []string{"manage"}, When: `args.action in ["get", "list"] && args.project != "ops"`}
	class := mustNew(b, Config{Levels: []LevelRule{rule}}).Classify(Tool{Name: "manage"})
	caller := &Caller{Token: CeilingRead}
	arguments := []byte(`{"project":"web","action":"list","labels":["bug","ui"],"page":2,"query":"login fails"}`)
	for b.Loop() {
		if !class.Decide(caller, arguments).Allowed() {
			b.Fatal("refused")
		}
	}
}
