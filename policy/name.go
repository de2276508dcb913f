package policy

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/net/idna"
	"golang.org/x/text/cases"
	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"golang.org/x/text/unicode/norm"

	"github.com/caddy-reach/caddy-reach/internal/text/safetext"
)

var (
	// localPart leaves out the legal characters that come from pasting, such as = and |.
	localPart  = regexp.MustCompile(`^[\pL\pM\pN._%+'#!$&~^?/-]+$`)
	domainName = regexp.MustCompile(`^[\pL\pM\pN_-]+(\.[\pL\pM\pN_-]+)*$`)
)

// decodeList returns the text of a list that may have been saved with a byte
// order mark, as UTF-8 or UTF-16.
func decodeList(entry string) (string, error) {
	text, _, err := transform.String(textunicode.BOMOverride(transform.Nop), entry)
	if err != nil || strings.ContainsRune(text, utf8.RuneError) || strings.ContainsRune(text, 0) {
		return "", errors.New("a list of callers is not readable text: save it as UTF-8")
	}
	return text, nil
}

// checkSpelling refuses a name that looks right to its author, but would match nothing.
func checkSpelling(name string) error {
	var previous rune
	for _, r := range name {
		// Emoji and some scripts are written with joiners and variation selectors.
		joins := r == '\u200c' || r == '\u200d' || unicode.Is(unicode.Variation_Selector, r)
		partOfScript := joins && previous > unicode.MaxASCII
		if safetext.Hidden(r) && !partOfScript {
			return fmt.Errorf("has the invisible character %U: type it again", r)
		}
		previous = r
	}
	first, _ := utf8.DecodeRuneInString(name)
	if isQuote(first) {
		return errors.New("has quotes as part of the name: remove them")
	}
	return nil
}

func isQuote(r rune) bool { return r == '`' || unicode.Is(unicode.Quotation_Mark, r) }

func endsInQuote(text string) bool {
	last, _ := utf8.DecodeLastRuneInString(text)
	return isQuote(last)
}

func isAddress(text string) bool {
	local, host, _ := strings.Cut(text, "@")
	return localPart.MatchString(local) && domainName.MatchString(host)
}

func isSubject(text string) bool {
	return text != "" && checkSpelling(text) == nil && !strings.ContainsAny(text, `;"`) && !endsInQuote(text)
}

func domainOf(address string) string { return address[strings.LastIndexByte(address, '@')+1:] }

// lowerASCII leaves other letters alone: Unicode folding would make the
// Kelvin sign equal to k, and so two addresses equal.
func lowerASCII(s string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, s)
}

func isASCII(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r > unicode.MaxASCII })
}

// fold gives one form to the spellings of a name. Different names may share
// one, so it is only for rules that refuse.
func fold(name string) string {
	if isASCII(name) {
		return lowerASCII(name)
	}
	return cases.Fold().String(norm.NFKC.String(name))
}

func foldDomain(host string) string {
	host = fold(host)
	if strings.Contains(host, "xn--") {
		if decoded, err := idna.ToUnicode(host); err == nil {
			host = fold(decoded)
		}
	}
	return host
}

func foldAddress(address string) string {
	local, host, _ := strings.Cut(address, "@")
	local = fold(local)
	host = foldDomain(host)
	if host == "gmail.com" || host == "googlemail.com" {
		return strings.ReplaceAll(local, ".", "") + "@gmail.com" // Gmail ignores dots
	}
	return local + "@" + host
}

// withoutTag turns ana+work@example.com into ana@example.com, which gets its mail.
func withoutTag(address string) string {
	local, _, tagged := strings.Cut(address, "+")
	if !tagged {
		return address
	}
	return local + "@" + domainOf(address)
}
