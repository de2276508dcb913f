package codemode

import (
	"regexp"
	"strconv"
	"strings"
)

// longInteger matches the integers that a double may not hold, with what marks a fraction or a BigInt.
var longInteger = regexp.MustCompile(`\.?\d{16,}n?`)

// roundedIntegers holds a script's integers as they were written, by what JavaScript makes of them.
// A model copies an id from one result into its next script, where it may turn into another object's.
type roundedIntegers map[string]string

func findRounded(code string) roundedIntegers {
	r, written := roundedIntegers{}, longInteger.FindAllString(code, -1)
	for _, digits := range written {
		if f, err := strconv.ParseFloat(digits, 64); err == nil && digits[0] >= '1' {
			r[strconv.FormatFloat(f, 'f', -1, 64)] = digits
		}
	}
	for _, digits := range written {
		delete(r, strings.TrimSuffix(digits, "n")) // it is meant
	}
	return r
}

// check refuses a call that holds one of them.
func (r roundedIntegers) check(arguments []byte) error {
	if len(r) == 0 {
		return nil
	}
	for _, digits := range longInteger.FindAll(arguments, -1) {
		if written, found := r[string(digits)]; found {
			return scriptErrorf("JavaScript has rounded %s to %s. Write it as %[1]sn, or as a string. "+
				"Nothing was sent to the server.", written, digits)
		}
	}
	return nil
}
