package toolreport

import (
	"errors"
	"regexp"
	"strings"
	"testing"

	"github.com/caddy-reach/caddy-reach/policy"
)

func TestColourLeavesTheColumnsAligned(t *testing.T) {
	o := &Overview{Tools: []Tool{
		{Name: "é", Level: policy.Read, Shown: true, DeniedWhen: []string{"true"}},
		{Name: "a_longer_name", Level: policy.Delete},
	}}
	var bare, coloured strings.Builder
	if err := errors.Join(o.WriteTable(&bare, false), o.WriteTable(&coloured, true)); err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(bare.String(), "\né              -      read    ") {
		t.Errorf("the columns are not aligned:\n%s", &bare)
	}
	text := coloured.String()
	stripped := regexp.MustCompile(`\x1b\[\d+m`).ReplaceAllString(text, "")
	if !strings.Contains(text, "\x1b[31mdelete\x1b[0m") || stripped != bare.String() {
		t.Errorf("got %q, want %q in colour", text, &bare)
	}
}
