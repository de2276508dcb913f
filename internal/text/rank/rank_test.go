package rank

import (
	"slices"
	"strings"
	"testing"
)

func TestTextsAreSplitAndStemmed(t *testing.T) {
	for text, want := range map[string]string{
		"list_open-Issues.v2":  "list open issu v2",
		"getHTTPStatus":        "gethttpstatus get http status",
		"the URLs of GitHub":   "url github git hub",
		"/repos/{owner}/pulls": "repo owner pull",
		"Élan 搜索":              "élan 搜索 搜 索",
		"\xff — ?":             "",
	} {
		if got := strings.Join(slices.Collect(stems{}.terms(text)), " "); got != want {
			t.Errorf("%q has the terms %q, want %q", text, got, want)
		}
	}
}

func TestANameCountsForMoreThanADescription(t *testing.T) {
	found := Search("closing tickets", NewIndex([]Entry{
		{Name: "get_user", Description: "Has nothing to do with it."},
		{Name: "get_agent", Description: "Who closed a ticket."},
		{Name: "close_ticket", Description: "Ends a case."},
	}))
	if len(found) != 2 || found[0].Entry != 2 || found[1].Entry != 1 {
		t.Errorf("found %v", found)
	}
}

func TestAnotherWordForAUsualVerbFindsIt(t *testing.T) {
	found := Search("remove a page", NewIndex([]Entry{{Name: "get_page"}, {Name: "delete_page"}}))
	if len(found) != 2 || found[0].Entry != 1 {
		t.Errorf("found %v", found)
	}
}

func TestSeveralIndexesRankAsOne(t *testing.T) {
	entries := []Entry{{Name: "list_files"}, {Name: "list_open_tickets"}, {Name: "list"}, {Name: "get_ticket"}}
	whole := Search("list tickets", NewIndex(entries))
	split := Search("list tickets", NewIndex(entries[:3]), NewIndex(nil), NewIndex(entries[3:]))
	if len(whole) != 4 || !slices.EqualFunc(whole, split, func(a, b Match) bool { return a.Score == b.Score }) {
		t.Errorf("one index gives %v, and three give %v", whole, split)
	}
}
