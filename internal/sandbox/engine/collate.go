package engine

import (
	"golang.org/x/text/collate"
	"golang.org/x/text/language"
)

// collation is what a script can choose of how localeCompare orders text.
type collation struct{ numeric, ignoreCase, ignoreAccents bool }

// collators has one for each collation that a script has used.
type collators map[collation]*collate.Collator

func (c collators) compare(a, b string, numeric bool, sensitivity string) int {
	how := collation{
		numeric:       numeric,
		ignoreCase:    sensitivity == "base" || sensitivity == "accent",
		ignoreAccents: sensitivity == "base" || sensitivity == "case",
	}
	if c[how] == nil {
		var options []collate.Option
		if how.numeric {
			options = append(options, collate.Numeric)
		}
		if how.ignoreCase {
			options = append(options, collate.IgnoreCase)
		}
		if how.ignoreAccents {
			options = append(options, collate.IgnoreDiacritics)
		}
		c[how] = collate.New(language.English, options...)
	}
	return c[how].CompareString(a, b)
}
