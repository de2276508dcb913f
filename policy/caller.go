package policy

// Kind says how a caller proved who it is.
type Kind uint8

// The kinds of caller.
const (
	External Kind = iota // something in front of the gate authenticated it, or nothing did
	Owner                // signed in with the owner's passphrase
	Person               // signed in through a provider
	Key                  // presented an API key
	Trusted              // presented the token of a trusted issuer
)

// Caller is who makes a request. One value serves many requests at once, so it
// must not change after it is first used. The zero Caller may do nothing.
type Caller struct {
	// ID tells callers apart, and stays the same when a token is refreshed:
	// "owner", "key:<name>" or "<issuer>:<subject>".
	ID   string
	Kind Kind

	// Issuer is the configured name of the provider or trusted issuer that
	// vouches for Subject and Teams.
	Issuer string
	// Subject is the issuer's id for the caller, or an API key's name.
	Subject string
	// Email is set only if it is verified.
	Email string
	// Domain is set only if the caller is proven to belong to it.
	Domain string
	Teams  []string

	// Client is the id of the OAuth client that holds the token.
	Client string
	// Grant is the id of the authorization that the token came from. It tells apart
	// the connections of one person, and stays the same when a token is refreshed.
	// It is empty for API keys and for the tokens of trusted issuers.
	Grant string
	// Token is the level that the caller's credential carries.
	Token Ceiling
}
