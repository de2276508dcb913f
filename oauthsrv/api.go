package oauthsrv

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"mime"
	"net/http"
	"net/url"
	"strings"

	"github.com/ory/fosite"

	"github.com/caddy-reach/caddy-reach/internal/platform/page"
)

const retryAfter = "5"

// api is a route for programs. It reads no cookie, so every origin may call it.
func api(method string, serve http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Access-Control-Allow-Origin", "*")
		h.Set("Access-Control-Expose-Headers", "WWW-Authenticate, Retry-After")
		switch {
		case r.Method == http.MethodOptions:
			h.Set("Access-Control-Allow-Methods", method)
			h.Set("Access-Control-Allow-Headers", cmp.Or(r.Header.Get("Access-Control-Request-Headers"), "*"))
			h.Set("Access-Control-Max-Age", "7200")
			w.WriteHeader(http.StatusNoContent)
		case r.Method == method, r.Method == http.MethodHead && method == http.MethodGet:
			serve(w, r)
		default:
			h.Set("Allow", method+", OPTIONS")
			writeJSON(w, http.StatusMethodNotAllowed, apiError{"invalid_request", "This path takes " + method + " only."})
		}
	}
}

type apiError struct {
	Error       string `json:"error"`
	Description string `json:"error_description"`
}

func writeJSON[T any](w http.ResponseWriter, status int, body T) {
	h := w.Header()
	h.Set("Content-Type", "application/json")
	h.Set("Cache-Control", "no-store")
	h.Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // a client that left needs no answer
}

// explain returns an error's OAuth code and its most specific words.
func explain(err error) apiError {
	e := fosite.ErrorToRFC6749Error(err)
	return apiError{e.ErrorField, description(cmp.Or(e.HintField, e.DescriptionField))}
}

// description keeps to the characters that RFC 6749 §5.2 allows, which are also safe in a header.
func description(text string) string {
	return strings.Map(func(r rune) rune {
		if r == '"' {
			return '\''
		} else if r < ' ' || r > '~' || r == '\\' {
			return '?'
		}
		return r
	}, text[:min(len(text), 500)])
}

// ourFault reports whether err says nothing about the request.
func ourFault(err error) bool {
	return errors.Is(err, ErrUnavailable) || fosite.ErrorToRFC6749Error(err).CodeField >= http.StatusInternalServerError
}

// refuse answers a program with an OAuth error, and records it as the outcome of event.
func (s *Server) refuse(w http.ResponseWriter, r *http.Request, event string, err error) {
	status, body, outcome := fosite.ErrorToRFC6749Error(err).CodeField, explain(err), "refused"
	switch {
	case ourFault(err):
		id := rand.Text()[:10]
		s.log.Error("cannot answer an OAuth request", "id", id, "event", event, "error", rootCause(err))
		if !errors.Is(err, fosite.ErrTemporarilyUnavailable) {
			body = apiError{"temporarily_unavailable", "The server cannot reach its store. Try again shortly."}
		}
		status, outcome, body.Description = http.StatusServiceUnavailable, "unavailable", body.Description+" Log id: "+id
		w.Header().Set("Retry-After", retryAfter)
	case errors.Is(err, errReused):
		outcome = "reused"
	case status == http.StatusUnauthorized && r.Header.Get("Authorization") != "":
		w.Header().Set("WWW-Authenticate", `Basic realm="`+s.cfg.Issuer+`"`) // RFC 6749 §5.2
	}
	if outcome != "unavailable" {
		s.log.Info("refused an OAuth request", "event", event, "error", body.Error, "reason", body.Description, "address", s.cfg.ClientIP(r))
	}
	s.cfg.OnEvent(event, outcome)
	writeJSON(w, status, body)
}

// rootCause looks under fosite's errors, whose text is only their code.
func rootCause(err error) error {
	var wrapper *fosite.RFC6749Error
	for errors.As(err, &wrapper) && wrapper.Cause() != nil {
		err = wrapper.Cause()
	}
	return err
}

func readBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	body, err := page.ReadBody(w, r)
	if err == nil {
		return body, nil
	}
	refusal := fosite.ErrInvalidRequest.WithHint(err.Error())
	if errors.Is(err, page.ErrTooLarge) {
		refusal.CodeField = http.StatusRequestEntityTooLarge
	}
	return nil, refusal
}

// readForm reads the parameters of a request to the token or revocation endpoint.
func readForm(w http.ResponseWriter, r *http.Request) (url.Values, error) {
	body, err := readBody(w, r)
	if err != nil {
		return nil, err
	}
	form, err := url.ParseQuery(string(body))
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); err != nil || kind != "application/x-www-form-urlencoded" {
		return nil, fosite.ErrInvalidRequest.WithHint("The body must be application/x-www-form-urlencoded.")
	}
	return form, unambiguous(form)
}

// unambiguous refuses a parameter with two values (RFC 6749 §3.1).
func unambiguous(form url.Values) error {
	for name, values := range form {
		for _, value := range values[1:] {
			if value != values[0] && name != "resource" {
				return fosite.ErrInvalidRequest.WithHintf("The parameter %s was sent more than once.", name)
			}
		}
	}
	return nil
}
