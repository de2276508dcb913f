package rank

import (
	"iter"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/kljensen/snowball/english"
)

// stems remembers the term of each word, since stemming is most of the cost of an index.
type stems map[string]string

// terms yields the stem of each word of a text, less words such as "the".
func (s stems) terms(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, word := range words(text[:min(len(text), maxField)]) {
			term, known := s[word]
			if !known {
				term = termOf(word)
				s[word] = term
			}
			if term != "" && !yield(term) {
				return
			}
		}
	}
}

// usualVerbs has the verbs that the names of tools mostly have, each with others that mean the same.
var usualVerbs = map[string]string{
	"create": "add make new",
	"get":    "fetch read retrieve show view",
	"update": "change edit modify set",
	"delete": "remove",
	"search": "find",
}

// impliedWeight is what a usual verb counts for where the query has another word for it.
const impliedWeight = 0.5

type queryTerm struct {
	text   string
	weight float64
}

// queryTerms returns each term of a query once, with the usual verbs that they imply.
func queryTerms(query string) []queryTerm {
	known := stems{}
	given := slices.Collect(known.terms(query))
	weightOf := map[string]float64{}
	for verb, others := range usualVerbs {
		for other := range known.terms(others) {
			if slices.Contains(given, other) {
				weightOf[termOf(verb)] = impliedWeight
			}
		}
	}
	for _, term := range given {
		weightOf[term] = 1
	}

	var terms []queryTerm
	for _, text := range slices.Sorted(maps.Keys(weightOf)) { // the order of a sum decides near ties
		terms = append(terms, queryTerm{text, weightOf[text]})
	}
	return terms
}

func termOf(word string) string {
	word = strings.ToLower(word)
	if english.IsStopWord(word) {
		return ""
	}
	return english.Stem(word, true)
}

// words splits a text at punctuation. A word in camel case comes whole and
// then in parts, so that both "github" and "hub" find "GitHub".
func words(text string) []string {
	isSeparator := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !unicode.IsMark(r) }
	var all []string
	for word := range strings.FieldsFuncSeq(text, isSeparator) {
		all = append(all, word)
		if strings.ContainsFunc(word[1:], startsPart) {
			all = append(all, parts(word)...)
		}
	}
	return all
}

// isUnspaced reports whether a character is of a script that puts no spaces between its words.
func isUnspaced(r rune) bool {
	return r > unicode.MaxLatin1 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana)
}

func startsPart(r rune) bool { return unicode.IsUpper(r) || isUnspaced(r) }

// parts splits getHTTPStatus into get, HTTP and Status. It returns nil for a word that has one part.
func parts(word string) []string {
	runes := []rune(word)
	var found []string
	start := 0
	for i := 1; i < len(runes); i++ {
		before, rest := runes[i-1], runes[i+1:]
		isPlural := len(rest) == 1 && rest[0] == 's' // as in URLs
		endsAcronym := len(rest) > 0 && unicode.IsLower(rest[0]) && !isPlural
		if isUnspaced(before) || startsPart(runes[i]) && (!unicode.IsUpper(before) || endsAcronym) {
			found = append(found, string(runes[start:i]))
			start = i
		}
	}
	if found == nil {
		return nil
	}
	return append(found, string(runes[start:]))
}
