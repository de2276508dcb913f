// Package fetch gets small JSON documents from other servers, within limits.
package fetch

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"
)

const timeout = 5 * time.Second

// NewClient returns a client that follows no redirect. A nil transport is the default one.
func NewClient(transport http.RoundTripper) *http.Client {
	return &http.Client{
		Transport: transport, Timeout: timeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// AnswerError means that the server was reached, and its answer is of no use.
type AnswerError struct {
	Status int
	Fault  string
	// Header and Body are the answer's. They may hold anything, so keep them out of logs.
	Header http.Header
	Body   []byte
}

func (e *AnswerError) Error() string { return e.Fault }

// Request names a document.
type Request struct {
	URL string
	// Bearer is a token to send, if any.
	Bearer string
	// Limit is the most bytes to read. Default: 1 MiB.
	Limit int64
}

// JSON gets a document, and the headers that came with it.
func JSON[T any](ctx context.Context, client *http.Client, r Request) (doc T, header http.Header, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, r.URL, nil)
	if err != nil {
		return doc, nil, err
	}
	req.Header.Set("Accept", "application/json")
	req.Header.Set("User-Agent", "caddy-reach")
	if r.Bearer != "" {
		req.Header.Set("Authorization", "Bearer "+r.Bearer)
	}
	resp, err := client.Do(req)
	if err != nil {
		return doc, nil, err
	}
	defer resp.Body.Close()

	if r.Limit == 0 {
		r.Limit = 1 << 20
	}
	var fault string
	body, err := io.ReadAll(io.LimitReader(resp.Body, r.Limit+1))
	switch {
	case resp.StatusCode != http.StatusOK:
		fault = fmt.Sprintf("it answered HTTP %d", resp.StatusCode)
	case err != nil:
		return doc, nil, &url.Error{Op: "Get", URL: r.URL, Err: err}
	case int64(len(body)) > r.Limit:
		fault = fmt.Sprintf("it is larger than the limit of %d KiB", r.Limit>>10)
	case json.Unmarshal(body, &doc) != nil:
		fault = "it is not the JSON that was expected"
	default:
		return doc, resp.Header, nil
	}
	answer := &AnswerError{Status: resp.StatusCode, Fault: fault, Header: resp.Header, Body: body}
	return doc, nil, &url.Error{Op: "Get", URL: r.URL, Err: answer}
}
