package policy

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

// spelledConfig has rules on the tools' own names, on their listed names, and on arguments.
func (d draw) spelledConfig() Config {
	cfg := d.config()
	names := func() []string {
		return []string{pick(d, "", "s_", "p_", "*_", "r") + pick(d, "a", "b", "a.b", "a_b", "*", "a*", "a_0123cdef")}
	}
	condition := func() string { return pick(d, "", "", "args.x == 1", "args.y == 1") }
	for range d.IntN(5) {
		cfg.Levels = append(cfg.Levels, LevelRule{Level: Level(1 + d.IntN(5)), Tools: names(), When: condition()})
	}
	for range d.IntN(2) {
		cfg.Deny = append(cfg.Deny, DenyRule{Tools: names(), When: condition()})
	}
	if d.IntN(2) == 0 {
		cfg.Groups = append(cfg.Groups, Group{Name: "listed", Tools: names(), Ceilings: d.ceilings()})
	}
	return cfg
}

func TestAServerAPrefixOrARenameLiftsNoRule(t *testing.T) {
	t.Parallel()
	tightened := 0
	for seed := range uint64(3000) {
		d := draw{rand.New(rand.NewPCG(seed, 3))}
		cfg, tool := d.spelledConfig(), d.tool()
		tool.Name = pick(d, "a", "b", "a.b", "a_0123cdef")
		steps := []func(){
			func() {
				cfg.Server = "s"
				if cfg.Prefix == "" {
					cfg.Prefix = pick(d, "s", "")
				}
			},
			func() { cfg.Prefix = "p" },
			func() { cfg.Rename = map[string]string{tool.Name: pick(d, "ra", "b", "s_b", "p_a")} },
		}
		before := mustNew(t, cfg).Classify(tool)
		for _, step := range d.Perm(len(steps)) {
			steps[step]()
			after := mustNew(t, cfg).Classify(tool)
			for range 8 {
				caller := d.caller()
				arguments := pick(d, `{}`, `{"x":1,"y":1}`, `{"x":1,"y":0}`, `{"x":0,"y":1}`, `{"x":"1","y":1}`)
				was, is := before.Decide(caller, []byte(arguments)), after.Decide(caller, []byte(arguments))
				lowered := is.Allowed() && is.Level < was.Level
				if lowered || is.Allowed() && !was.Allowed() {
					t.Fatalf("seed %d, step %d, %s:\n%s\n%s", seed, step, arguments, was.Explain(), is.Explain())
				}
				if was.Allowed() && !is.Allowed() {
					tightened++
				}
			}
			before = after
		}
	}
	if tightened < 200 {
		t.Errorf("rules on listed names refused only %d calls", tightened)
	}
}

func TestRulesOnListedNamesOnlyRestrict(t *testing.T) {
	rule := func(level Level, name, when string) LevelRule {
		return LevelRule{Level: level, Tools: []string{name}, When: when}
	}
	group := func(ceiling Ceiling) []Group {
		return []Group{{Name: "g", Tools: []string{"search_*"}, Ceilings: []CeilingRule{{Ceiling: ceiling}}}}
	}
	const holds = "args.x == 1"
	for name, c := range map[string]struct {
		Config
		stated Level
		want   string
	}{
		"a pattern lowers nothing": {Config{Levels: []LevelRule{rule(Read, "search_*", "")}}, 0, "delete above_ceiling"},
		"nor does a name":          {Config{Levels: []LevelRule{rule(Read, "find", "")}}, 0, "delete above_ceiling"},
		"nor a case":               {Config{Levels: []LevelRule{rule(Read, "find", holds)}}, 0, "delete above_ceiling"},
		"nor a group":              {Config{Groups: group(CeilingDelete)}, Write, "write above_ceiling"},
		"a group restricts":        {Config{Groups: group(Ceiling{})}, Read, "read above_ceiling"},
		"the server's name":        {Config{Deny: []DenyRule{{Tools: []string{"Search_x.y"}}}}, Read, "read denied"},
		"the prefix":               {Config{Deny: []DenyRule{{Tools: []string{"p_x_y"}}}}, Read, "read denied"},
		"the rename raises":        {Config{Levels: []LevelRule{rule(Write, "find", "")}}, Read, "write above_ceiling"},
		"a case raises":            {Config{Levels: []LevelRule{rule(Write, "p_*", holds)}}, Read, "write above_ceiling"},
		"a case raises a lowered call": {
			Config{Levels: []LevelRule{rule(Read, "x.y", holds), rule(Write, "find", holds)}}, 0, "write above_ceiling",
		},
		"a name raises a lowered call": {
			Config{Levels: []LevelRule{rule(Read, "x.y", holds), rule(Write, "find", "")}}, 0, "write above_ceiling",
		},
		"the own name still beats a pattern for it": {
			Config{Levels: []LevelRule{rule(Read, "x.y", ""), rule(Write, "*", "")}}, 0, "read allowed",
		},
	} {
		c.Server = "search"
		c.Prefix = "p"
		c.Rename = map[string]string{"x.y": "find"}
		class := mustNew(t, c.Config).Classify(Tool{Name: "x.y", Level: c.stated})
		d := class.Decide(&Caller{Kind: Owner, Token: CeilingDelete}, []byte(`{"x":1}`))
		if got := fmt.Sprint(d.Level, " ", d.Verdict); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestBadRenamesAreRefused(t *testing.T) {
	for want, cfg := range map[string]Config{
		"1 to 64":       {Rename: map[string]string{"a": strings.Repeat("b", 65)}},
		"each a letter": {Rename: map[string]string{"a": "b.c"}},
		"both a and b":  Config{Rename: map[string]string{"a": "c"}}.With(Config{Rename: map[string]string{"b": "c"}}),
		"not a pattern": {Describe: map[string]string{"a*": "Text."}},
		"is empty":      {Describe: map[string]string{"a": " "}},
	} {
		if _, err := New(cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
