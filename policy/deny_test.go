package policy

import (
	"strings"
	"testing"
)

func verdictOn(t *testing.T, rule DenyRule, caller Caller) Decision {
	t.Helper()
	rule.Tools = []string{"export"}
	caller.Token = CeilingRead
	p := mustNew(t, Config{Deny: []DenyRule{rule}}, "idp")
	return p.Classify(Tool{Name: "export", Level: Read}).Decide(&caller, nil)
}

func personAt(email string, others ...string) Caller {
	return Caller{Kind: Person, Issuer: "idp", Subject: "u1", Email: email, OtherEmails: others, Teams: []string{"staff"}}
}

func TestDenyRefusesWhoCannotBeToldApart(t *testing.T) {
	ci := Caller{Kind: Key, ID: "key:ci", Subject: "ci"}
	for _, tc := range []struct {
		who, when string
		caller    Caller
		reason    string // empty if the caller is allowed
	}{
		{who: "key:CI", caller: ci, reason: otherSpelling},
		{who: "key:ci2 ana@example.com sub:ci", caller: ci},
		{who: "ana@example.com sub:u1", caller: Caller{Kind: Owner}},
		{who: "key:u1 owner", caller: personAt("")},
		{who: "ana@example.com", caller: personAt(""), reason: noAddress},
		{who: "@example.com", caller: Caller{Kind: Trusted, Subject: "robot"}, reason: noAddress},
		{who: "ana@example.com", caller: personAt("Ana <ana@example.com>"), reason: noAddress},
		{who: "ana@example.com", caller: personAt("new@example.com", "Ana@example.com"), reason: otherAddress},
		{who: "@old.example", caller: personAt("ana@example.com", "ana@old.example"), reason: otherAddress},
		{who: "ana@example.com", caller: personAt("ana+2@example.com"), reason: otherAddress},
		{who: "ana.b@gmail.com", caller: personAt("anab@googlemail.com"), reason: otherAddress},
		{who: "JOSÉ@bücher.example", caller: personAt("jose\u0301@xn--bcher-kva.example"), reason: otherAddress},
		{who: "ana+bot@example.com", caller: personAt("ana@example.com")},
		{who: "ana@example.com", caller: personAt("bo@example.com", "bo@old.example")},
		{who: "ana@example.com", caller: Caller{Kind: Person, Hypothetical: true}},
		{who: "sub:U1", caller: personAt(""), reason: otherSpelling},
		{who: "sub:renamed:u1", caller: personAt(""), reason: otherSpelling},
		{who: "sub:u2", caller: personAt("")},
		{who: "sub:u2", caller: Caller{ID: "anonymous"}, reason: noSubject},

		{when: `user.email == "ana@example.com"`, caller: personAt(""), reason: "does not know your user.email"},
		{when: `user.email == "Ana@Example.com"`, caller: personAt("ana@example.com"), reason: "another spelling"},
		{when: `user.domain == "old.example"`, caller: personAt("a@example.com", "a@old.example"), reason: "another address"},
		{when: `user.id == "key:CI"`, caller: ci, reason: "another spelling"},
		{when: `"Staff" in user.teams`, caller: personAt(""), reason: "another spelling"},
		{when: `"interns" in user.teams`, caller: Caller{Kind: Person}, reason: "does not know your user.teams"},
		{when: `"interns" in user.teams || user.email == "ana@example.com"`, caller: ci},
		{when: `user.email != "ana@example.com"`, caller: personAt("ana@example.com", "ana@home.example")},
	} {
		rule := DenyRule{When: tc.when}
		if tc.who != "" {
			rule.For = []string{tc.who}
		}
		d := verdictOn(t, rule, tc.caller)
		if d.Allowed() != (tc.reason == "") || !strings.Contains(d.Explain(), tc.reason) {
			t.Errorf("%s%s, for %+v: %s", tc.who, tc.when, tc.caller, d.Explain())
		}
	}
}

func TestRuleThatRaisesALevelHoldsForAnUnknownCaller(t *testing.T) {
	class := mustNew(t, Config{Levels: []LevelRule{
		{Level: Delete, Tools: []string{"export"}, When: `user.email == "ana@example.com"`},
		{Level: Read, Tools: []string{"export"}, When: `user.email == "bo@example.com"`},
	}}).Classify(Tool{Name: "export", Level: Write})
	for _, tc := range []struct {
		caller Caller
		want   Level
	}{
		{personAt(""), Delete},
		{personAt("new@example.com", "ana@example.com"), Delete},
		{personAt("new@example.com", "bo@example.com"), Write},
		{personAt("bo@example.com"), Read},
	} {
		if got := class.Decide(&tc.caller, nil).Level; got != tc.want {
			t.Errorf("%+v: %v, want %v", tc.caller, got, tc.want)
		}
	}
}

func utf16LE(text string) string {
	return "\xff\xfe" + strings.Join(strings.Split(text, ""), "\x00") + "\x00"
}

func TestListsAsPeopleSaveThem(t *testing.T) {
	callers := []Caller{personAt("o'neil@example.com"), {Kind: Person, Teams: []string{"On Call"}}, {Kind: Key, Subject: "ci"}}
	const list = "O'Neil@Example.com\r\nteam:On Call\r\n\r\nkey:ci\r\n"
	for _, text := range []string{
		list, "\ufeff" + list, utf16LE(list), strings.ReplaceAll(list, "\n", ""), strings.ReplaceAll(list, "\n", "\n\ufeff"),
		"o'neil@example.com,\u00a0team:On Call\tkey:ci,",
	} {
		who, err := ParseWho([]string{text}, nil)
		if err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		for _, caller := range callers {
			if !who.Has(&caller) {
				t.Errorf("%q lacks %+v", text, caller)
			}
		}
	}
	if _, err := ParseWho([]string{"team:Parents', team:Ops #1, team:❤\ufe0f, sub:auth0|1, sub:repo:a/b:ref"}, nil); err != nil {
		t.Error(err)
	}
}

func TestMalformedNameIsAnError(t *testing.T) {
	for text, want := range map[string]string{
		`"ana@example.com"`:             "quotes",
		`'ana@example.com, b@x.com'`:    "quotes",
		`“@example.com”`:                "quotes",
		`key:"ci"`:                      "quotes",
		`team:idp:'On Call'`:            "quotes",
		"ana@example.com\u200b":         "U+200B",
		"\u202aana@example.com":         "U+202A",
		"sub:12\u00ad3":                 "U+00AD",
		"sub:1;sub:2":                   "semicolons",
		"team:ops # on call":            "comments",
		"jos\xe9@example.com":           "UTF-8",
		utf16LE("ana@example.com")[2:]:  "UTF-8",
		"ana@example.com.":              "names no caller",
		"[ana@example.com]":             "names no caller",
		"BLOCKED=ana@example.com":       "names no caller",
		"key:ci/cd":                     "names no caller",
		"team:ops\nsupport":             "names no caller",
		"ana@example.com (left in May)": "names no caller",
	} {
		_, err := ParseWho([]string{text}, []string{"idp"})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
	for _, rule := range []DenyRule{
		{Tools: []string{"'drop_*'"}},
		{Tools: []string{"\ufeffdrop"}},
		{Tools: []string{"drop"}, For: []string{"ana@example.com", "\ufeff\r\n"}},
	} {
		if _, err := New(Config{Deny: []DenyRule{rule}}); err == nil {
			t.Errorf("%#v was accepted", rule)
		}
	}
}

func TestWhichDenyRulesCoverResources(t *testing.T) {
	for _, tc := range []struct {
		tools, when string
		denied      bool
	}{
		{"*", "", true},
		{"*", `user.id == "key:ci"`, true},
		{"*", `args.namespace == "prod"`, false},
		{"res*", "", false},
		{"Method:Resources/*", "", true},
	} {
		p := mustNew(t, Config{Deny: []DenyRule{{Tools: []string{tc.tools}, When: tc.when}}})
		d := p.ClassifyMethod("resources/read").Decide(&Caller{Kind: Key, ID: "key:ci", Token: CeilingRead}, nil)
		if d.Allowed() == tc.denied {
			t.Errorf("%+v: %s", tc, d.Explain())
		}
	}
}

func TestRenamedToolKeepsOnlyItsRestrictions(t *testing.T) {
	p := mustNew(t, Config{
		Ceilings: []CeilingRule{{Ceiling: CeilingWrite}},
		Levels:   levels("delete purge", "read wipe", "delete flush", "read flush_0123cdef"),
		Groups:   []Group{{Name: "billing", Tools: []string{"refund"}, Ceilings: []CeilingRule{{Ceiling: CeilingNone}}}},
	})
	for _, tc := range []struct {
		tool    Tool
		allowed bool
	}{
		{Tool{Name: "purge_0123cdef", Level: Write}, false},
		{Tool{Name: "refund_0123cdef", Level: Read}, false},
		{Tool{Name: "wipe_0123cdef", Level: Delete}, false},
		{Tool{Name: "flush_0123cdef", Level: Write}, true},
		{Tool{Name: "purge_all", Level: Write}, true},
	} {
		d := p.Classify(tc.tool).Decide(&Caller{Token: CeilingDelete}, nil)
		if d.Allowed() != tc.allowed {
			t.Error(d.Explain())
		}
	}
}
