package toolreport

import (
	"fmt"
	"strings"
	"testing"

	"github.com/caddy-reach/caddy-reach/policy"
	"github.com/caddy-reach/caddy-reach/toolsfilter"
)

func overviewOf(t *testing.T, cfg policy.Config, definitions ...string) *Overview {
	t.Helper()
	p, err := policy.New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	page, err := toolsfilter.New(p).Parse([]byte(`{"result":{"tools":[` + strings.Join(definitions, ",") + `]}}`))
	if err != nil {
		t.Fatal(err)
	}
	o := Of(p, page.Tools, &policy.Caller{Token: policy.CeilingDelete})
	o.Endpoint = "/mcp#" + cfg.Server
	return o
}

func hinted(name, hint string) string {
	return fmt.Sprintf(`{"name":%q,"annotations":{%q:true}}`, name, hint)
}

func readTool(name string) string { return hinted(name, "readOnlyHint") }

func wantPrinted(t *testing.T, o *Overview, texts ...string) {
	t.Helper()
	var table strings.Builder
	if err := o.WriteTable(&table, false); err != nil {
		t.Fatal(err)
	}
	for _, text := range texts {
		if !strings.Contains(table.String(), text) {
			t.Errorf("%q is not in\n%s", text, &table)
		}
	}
}

func TestAPatternThatOnlyRaisesIsPointedOut(t *testing.T) {
	cfg := policy.Config{Levels: []policy.LevelRule{{Level: policy.Write, Tools: []string{"browser_*"}}}}
	tools := []string{readTool("browser_snapshot"), hinted("browser_click", "destructiveHint")}
	wantPrinted(t, overviewOf(t, cfg, tools...),
		"`write browser_*` lowers nothing, and only raises 1 read tool. It leaves 1 tool at a higher level")

	if notes := overviewOf(t, cfg, append(tools, `{"name":"browser_type"}`)...).Notes; notes != nil {
		t.Errorf("a pattern that lowers a tool got %q", notes)
	}
}

func TestListedNamesAndTheirFaults(t *testing.T) {
	long := strings.Repeat("n", 53)
	o := overviewOf(t, policy.Config{
		Prefix:   "a",
		Rename:   map[string]string{"serch": "find"},
		Describe: map[string]string{"gone": "Text."},
		Deny:     []policy.DenyRule{{Tools: []string{"a_secret"}}},
		Levels:   []policy.LevelRule{{Level: policy.Read, Tools: []string{"a_drop"}}},
	}, readTool("x.y"), readTool("x_y"), readTool("search"), readTool("secret"), readTool(long), `{"name":"drop"}`)
	wantPrinted(t, o, "LISTED AS", "a_search", "no, another tool wants its name", "2 shown",
		"x.y and x_y would both be listed as a_x_y",
		"`rename serch` matches no tool. Did you mean search?", "`describe gone` matches no tool",
		"`read a_drop` matches no tool",
		"a_"+long+" is too long for Cursor, unless Cursor's name for this server has at most 4 characters")
	if len(o.Unmatched) != 3 {
		t.Errorf("unmatched: %v", o.Unmatched)
	}
}

func TestANameThatTwoServersWantIsWithheldFromBoth(t *testing.T) {
	a := overviewOf(t, policy.Config{Server: "a", Prefix: "a"}, readTool("search"), readTool("get"))
	b := overviewOf(t, policy.Config{Server: "b"}, readTool("a_search"), readTool("get"))
	Reconcile([]*Overview{a, b})
	wantPrinted(t, a, "1 shown, 1 withheld", "a_search is withheld, since that name is also wanted by /mcp#b")
	wantPrinted(t, b, "1 shown, 1 withheld", "also wanted by /mcp#a", "no, another tool wants its name")
}
