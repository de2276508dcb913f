package redact

import (
	"regexp"
	"slices"
	"strings"
)

var (
	// wordPattern splits API_KEY, x-api-key and apiKey alike.
	wordPattern = regexp.MustCompile(`[A-Z]+[a-z]*|[a-z]+`)

	// credentialEnding matches words such as token, pgpassword and apikey.
	credentialEnding = regexp.MustCompile(
		`(token|secrets?|passw(or)?d|passphrase|credentials?|authorization|signature|cookies?|sess(ion)?id|` +
			`(api|access|app|auth|license|master|private|secret|subscription)keys?)$`)
	credentialWords = strings.Fields("key keys pass pwd pw pat auth creds session sid sig jwt bearer")

	// notPassword matches the words that end in "pass" and name no password. GIT_ASKPASS names a program.
	notPassword = regexp.MustCompile(`(by|com|ask)pass$|^(over|under|sur|tres|low|high|band|single|multi|render)pass$`)

	// publicKeys are the words after which "key" means an identifier.
	publicKeys = strings.Fields("public publishable project space issue sort primary partition cache idempotency")

	// descriptiveWords end the name of a setting about a credential, such as TOKEN_URL.
	descriptiveWords = strings.Fields(`file files path dir folder url uri endpoint host hostname server domain port
		type mode method scheme provider algorithm alg format version name id header prefix
		user username login email subject account tenant group groups team teams role roles
		scope scopes audience issuer realm region store source command cmd
		ttl timeout expiry expires expiration lifetime limit length size count enabled disabled required
		budget age duration interval seconds secs ms minutes hours days max min
		strategy flow level column field address location`)

	// switchName matches a switch such as --no-auth, after which an argument is no credential.
	switchName = regexp.MustCompile(`(?i)^-*(no|skip|enable|disable)[-_][a-z]+$`)

	// stockValues are settings and the passwords of examples. Everybody knows them,
	// and they are words in many a tool's name, schema and result.
	stockValues = strings.Fields(`password secret postgres example changeme elastic
		default enabled disabled required optional bearer oauth2 header cookie browser memory sqlite`)
)

// IsCredentialName reports whether the name of a header, variable, flag or
// parameter says that its value is a credential.
func IsCredentialName(name string) bool {
	words := wordsOf(name)
	if len(words) == 0 || switchName.MatchString(name) {
		return false
	}
	if strings.HasSuffix(strings.Join(words, ""), "sessionid") {
		return true
	}
	last := words[len(words)-1]
	if slices.Contains(descriptiveWords, last) {
		return false
	}
	// Only the last word counts, since an earlier one may be a product, as in KEEPASS_DATABASE.
	if strings.HasSuffix(last, "pass") && !notPassword.MatchString(last) {
		return true
	}
	for i, word := range words {
		if word == "key" && i > 0 && slices.Contains(publicKeys, words[i-1]) {
			continue
		}
		if slices.Contains(credentialWords, word) || credentialEnding.MatchString(word) {
			return true
		}
	}
	return false
}

func wordsOf(name string) []string {
	words := wordPattern.FindAllString(name, -1)
	for i, word := range words {
		words[i] = strings.ToLower(word)
	}
	return words
}

func isStock(value string) bool { return slices.Contains(stockValues, value) }
