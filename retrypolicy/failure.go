package retrypolicy

import (
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/caddy-reach/caddy-reach/policy"
)

// Failure is an attempt that failed before any of its answer was passed on.
type Failure struct {
	// Status is the answer's HTTP status, or 0 if no answer came.
	Status int
	// NeverSent says that the connection was never made.
	NeverSent bool
	// RetryAfter is how long the server asked to be left alone, or 0.
	RetryAfter time.Duration
	// Err is the cause, if there is more to say.
	Err error
}

func (f *Failure) Error() string {
	what := "no answer"
	switch {
	case f.NeverSent:
		what = "could not connect"
	case f.Status != 0:
		what = strings.TrimSpace(fmt.Sprintf("answered %d %s", f.Status, http.StatusText(f.Status)))
	}
	if f.Err == nil {
		return what
	}
	return what + ": " + f.Err.Error()
}

func (f *Failure) Unwrap() error { return f.Err }

// MayHaveActed reports whether the server may have carried out the request.
// Only 408 and 429 say that it did not: a 503 can come from a proxy that lost
// the server halfway.
func (f *Failure) MayHaveActed() bool {
	return !f.NeverSent && f.Status != http.StatusRequestTimeout && f.Status != http.StatusTooManyRequests
}

func (f *Failure) retryable(level policy.Level) bool {
	switch f.Status {
	case 0, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		// 500 is not here: it is the server's own verdict, and would come again.
		if level == policy.Read {
			return true
		}
	}
	return !f.MayHaveActed()
}

// Classify turns the error of an [http.RoundTripper] into a Failure. It sets
// NeverSent only where the error proves it: a failed lookup, dial or TLS
// handshake. It returns nil for nil.
func Classify(err error) *Failure {
	if err == nil {
		return nil
	}
	if failure, ok := errors.AsType[*Failure](err); ok {
		return failure
	}
	return &Failure{NeverSent: neverConnected(err), Err: err}
}

func neverConnected(err error) bool {
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Op == "dial" || op.Op == "proxyconnect"
	}
	if record, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return record.Conn != nil // set only for the first record of a handshake
	}
	return errors.As(err, new(*net.DNSError)) || errors.As(err, new(*tls.CertificateVerificationError))
}

// ParseRetryAfter reads a Retry-After header, in seconds or as a date. It
// returns 0 if the value is absent, malformed or in the past.
func ParseRetryAfter(value string, now time.Time) time.Duration {
	value = strings.TrimSpace(value)
	if value != "" && strings.Trim(value, "0123456789") == "" {
		// The only error left is an overflow, which yields the largest value.
		seconds, _ := strconv.ParseInt(value, 10, 64)
		return time.Duration(min(seconds, math.MaxInt32)) * time.Second
	}
	date, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	return min(max(date.Sub(now), 0), math.MaxInt32*time.Second)
}
