package policy

import (
	"fmt"
	"strings"
	"testing"
)

func mustNew(t testing.TB, cfg Config, issuers ...string) *Policy {
	t.Helper()
	p, err := New(cfg, issuers...)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// levels reads rules such as "read get_*".
func levels(rules ...string) (parsed []LevelRule) {
	for _, rule := range rules {
		words := strings.Fields(rule)
		level, _ := ParseLevel(words[0])
		parsed = append(parsed, LevelRule{Level: level, Tools: words[1:]})
	}
	return parsed
}

func TestToolLevel(t *testing.T) {
	for _, tc := range []struct {
		name   string
		tool   Tool
		rules  []string
		ignore bool
		want   Level
	}{
		{name: "silent", want: Delete},
		{name: "both hints true", tool: Tool{ReadOnly: True, Destructive: True}, want: Read},
		{name: "not destructive", tool: Tool{Destructive: False}, want: Write},
		{name: "only not read-only", tool: Tool{ReadOnly: False}, want: Delete},
		{name: "meta beats hints", tool: Tool{Level: Stage, ReadOnly: True}, want: Stage},
		{name: "unknown word", tool: Tool{Level: StatedLevel("Read")}, rules: []string{"read t"}, want: Activate},
		{name: "a pattern labels a silent tool", rules: []string{"read *"}, want: Read},
		{name: "a pattern raises", tool: Tool{ReadOnly: True}, rules: []string{"write t*"}, want: Write},
		{name: "a pattern does not lower", tool: Tool{Destructive: True}, rules: []string{"write *t*"}, want: Delete},
		{name: "a pattern stops at write for a false hint", tool: Tool{ReadOnly: False}, rules: []string{"read *"}, want: Write},
		{name: "the highest pattern", rules: []string{"write *", "read t*"}, want: Write},
		{name: "a name lowers", tool: Tool{Destructive: True}, rules: []string{"delete *", "read t"}, want: Read},
		{name: "a name beside a pattern in one rule", tool: Tool{Destructive: True}, rules: []string{"read * t"}, want: Read},
		{name: "the highest name", rules: []string{"write t", "read t"}, want: Write},
		{name: "an activate pattern beats a name", rules: []string{"read t", "activate *"}, want: Activate},
		{name: "a method rule is not a tool's", rules: []string{"read method:t method:*"}, want: Delete},
		{name: "ignored", tool: Tool{ReadOnly: True}, ignore: true, want: Delete},
		{name: "ignored, with a pattern", tool: Tool{Destructive: True}, rules: []string{"read *"}, ignore: true, want: Read},
		{name: "activate is never ignored", tool: Tool{Level: Activate}, rules: []string{"read t"}, ignore: true, want: Activate},
	} {
		cfg := Config{Levels: levels(tc.rules...)}
		if tc.ignore {
			cfg.Annotations = "ignore"
		}
		tc.tool.Name = "t"
		if got := mustNew(t, cfg).Classify(tc.tool); got.Level != tc.want {
			t.Errorf("%s: %v (%s), want %v", tc.name, got.Level, got.Why(), tc.want)
		}
	}
}

func TestMethodLevel(t *testing.T) {
	p := mustNew(t, Config{Levels: levels("write *", "stage method:prompts/*", "read method:vendor/look")})
	for method, want := range map[string]Level{
		"resources/read": Read, "prompts/get": Stage, "vendor/look": Read, "vendor/other": Delete, "tasks/list": Activate,
	} {
		if got := p.ClassifyMethod(method).Level; got != want {
			t.Errorf("%s is %v, want %v", method, got, want)
		}
	}
}

func TestDecide(t *testing.T) {
	plain := func(c Ceiling) []CeilingRule { return []CeilingRule{{Ceiling: c}} }
	p := mustNew(t, Config{
		Ceilings: append(plain(CeilingRead),
			CeilingRule{Ceiling: CeilingStage, For: []string{"@example.com"}},
			CeilingRule{Ceiling: CeilingDelete, For: []string{"Ana@Example.com, key:ci", "team:On Call owner"}}),
		Groups: []Group{
			{Name: "tickets", Tools: []string{"*ticket*"}, Ceilings: plain(CeilingWrite)},
			{Name: "billing", Ceilings: plain(CeilingNone)},
		},
		Deny: []DenyRule{{Tools: []string{"env"}}, {Tools: []string{"export*"}, For: []string{"@other.example"}}},
	}, "idp")
	person := func(email, domain string, teams ...string) *Caller {
		return &Caller{Kind: Person, Issuer: "idp", Email: email, Domain: domain, Teams: teams, Token: CeilingDelete}
	}
	for _, tc := range []struct {
		caller  *Caller
		tool    Tool
		want    Verdict
		ceiling Ceiling
	}{
		{person("", ""), Tool{Name: "x", Level: Stage}, AboveCeiling, CeilingRead},
		{person("bo@example.com", "example.com"), Tool{Name: "x", Level: Stage}, Allowed, CeilingStage},
		{person("bo@example.com", ""), Tool{Name: "x", Level: Stage}, AboveCeiling, CeilingRead},
		{person("ANA@example.com", "example.com"), Tool{Name: "x"}, Allowed, CeilingDelete},
		{person("", "", "On Call"), Tool{Name: "x"}, Allowed, CeilingDelete},
		{
			&Caller{Kind: Person, Issuer: "other", Teams: []string{"On Call"}, Token: CeilingDelete}, Tool{Name: "x"},
			AboveCeiling, CeilingRead,
		},
		{&Caller{Kind: Key, Subject: "ci", Token: CeilingWrite}, Tool{Name: "x"}, AboveToken, CeilingWrite},
		{&Caller{Kind: Person, Subject: "ci", Token: CeilingDelete}, Tool{Name: "x"}, AboveCeiling, CeilingRead},
		{&Caller{Kind: Owner, Token: CeilingDelete}, Tool{Name: "drop_ticket"}, AboveCeiling, CeilingWrite},
		{&Caller{Kind: Owner, Token: CeilingDelete}, Tool{Name: "get_ticket", Group: "billing", Level: Read}, AboveCeiling, CeilingNone},
		{person("", ""), Tool{Name: "x", Group: "tickets", Level: Write}, AboveCeiling, CeilingRead},
		{&Caller{Kind: Owner, Token: CeilingDelete}, Tool{Name: "env", Level: Read}, Denied, CeilingDelete},
		{person("eve@other.example", ""), Tool{Name: "export_all", Level: Read}, Denied, CeilingRead},
		{person("bo@example.com", ""), Tool{Name: "export_all", Level: Read}, Allowed, CeilingRead},
		{&Caller{}, Tool{Name: "x", Level: Read}, AboveToken, CeilingNone},
	} {
		if d := p.Classify(tc.tool).Decide(tc.caller, nil); d.Verdict != tc.want || d.Ceiling != tc.ceiling {
			t.Errorf("%+v calling %+v: %v under %v, want %v under %v", *tc.caller, tc.tool, d.Verdict, d.Ceiling, tc.want, tc.ceiling)
		}
	}
	want := "[deny env group billing]"
	if got := fmt.Sprint(p.Unmatched([]Tool{{Name: "export_ticket"}})); got != want {
		t.Errorf("unmatched: %s, want %s", got, want)
	}
}

func TestConfigMistakes(t *testing.T) {
	read, write := CeilingRule{Ceiling: CeilingRead}, CeilingRule{Ceiling: CeilingWrite, Source: "f:2"}
	grant := func(r CeilingRule, who ...string) CeilingRule { r.For, r.Source = who, "f:3"; return r }
	for want, cfg := range map[string]Config{
		"f:2: a second plain":           {Ceilings: []CeilingRule{read, write}},
		"f:3: `ceiling … for` needs":    {Ceilings: []CeilingRule{grant(write, "owner")}},
		"`deny <tools> for <who>`":      {Ceilings: []CeilingRule{write, grant(read, "owner")}},
		`f:3: "ana" names no caller`:    {Ceilings: []CeilingRule{read, grant(write, "ana")}},
		"take no wildcard":              {Ceilings: []CeilingRule{read, grant(write, "*@example.com")}},
		"as in team:a:x":                {Ceilings: []CeilingRule{read, grant(write, "team:x")}},
		"deny takes no team:":           {Deny: []DenyRule{{Tools: []string{"x"}, For: []string{"team:a:x"}}}},
		"names nobody":                  {Deny: []DenyRule{{Tools: []string{"x"}, For: []string{" "}}}},
		"not commas":                    {Deny: []DenyRule{{Tools: []string{"x,y"}}}},
		"no placeholder":                {Levels: levels("delete {env.TOOLS}")},
		"method:resources/read is":      {Levels: levels("delete method:resource/read")},
		"group g has no ceiling":        {Groups: []Group{{Name: "g"}}},
		"defined twice":                 {Groups: []Group{{Name: "g", Ceilings: []CeilingRule{read}}, {Name: "g"}}},
		"do not apply to this method":   {Levels: levels("read method:tools/call")},
		"needs at least one tool":       {Levels: levels("read")},
		"annotations is trust or ignor": {Annotations: "off"},
	} {
		if _, err := New(cfg, "a", "b"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if _, err := ParseCeiling("activate"); err == nil {
		t.Error("activate was taken for a ceiling")
	}
}

func TestAnEndpointOnlyAddsToAGroup(t *testing.T) {
	outer := Config{Groups: []Group{{Name: "billing", Ceilings: []CeilingRule{{Ceiling: CeilingNone}}}}}
	p := mustNew(t, outer.With(Config{Groups: []Group{{Name: "billing", Tools: []string{"refund_*"}}}}))
	for _, tool := range []Tool{{Name: "invoice", Group: "billing", Level: Read}, {Name: "refund_all", Level: Read}} {
		if p.Classify(tool).Listing(&Caller{Token: CeilingRead}).Allowed() {
			t.Errorf("%s is outside the group", tool.Name)
		}
	}
}

func TestBlankGrantAdmitsNobody(t *testing.T) {
	p := mustNew(t, Config{Ceilings: []CeilingRule{{Ceiling: CeilingRead}, {Ceiling: CeilingDelete, For: []string{}}}})
	if got := p.Most(&Caller{Kind: Owner}); got != CeilingRead {
		t.Errorf("the owner has %v", got)
	}
}

func BenchmarkDecide(b *testing.B) {
	for _, n := range []int{1, 1000} {
		cfg := Config{Ceilings: []CeilingRule{{Ceiling: CeilingRead}}}
		for i := range n {
			cfg.Ceilings = append(cfg.Ceilings, CeilingRule{Ceiling: CeilingWrite, For: []string{fmt.Sprintf("p%d@example.com", i)}})
			cfg.Levels = append(cfg.Levels, levels(fmt.Sprintf("write tool%d_*", i))...)
		}
		class := mustNew(b, cfg).Classify(Tool{Name: "tool0_x"})
		caller := &Caller{Kind: Person, Email: "p0@example.com", Token: CeilingDelete}
		b.Run(fmt.Sprint(n, " rules"), func(b *testing.B) {
			for b.Loop() {
				if !class.Decide(caller, nil).Allowed() {
					b.Fatal("refused")
				}
			}
		})
	}
}
