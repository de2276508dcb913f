package serve

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddy-reach/caddy-reach/internal/testenv"
	"github.com/caddy-reach/caddy-reach/internal/upstream/credential"
	"github.com/caddy-reach/caddy-reach/policy"
)

const desk = `openapi: 3.1.0
components: {securitySchemes: {session: {type: apiKey, in: cookie, name: sid}}}
paths:
  /tickets:
    get: {operationId: list, responses: {200: {content: {application/json: {}}}}}
    post: {operationId: open, requestBody: {content: {application/json: {schema: {required: [title]}}}}}
  /file: {get: {operationId: file}}`

// resultOf returns the result or the error that a caller gets for an answer of the API.
func (x *apiCall) resultOf(status int, contentType, body string) (string, error) {
	result, err := x.result(&http.Response{StatusCode: status, Header: http.Header{"Content-Type": {contentType}}}, []byte(body))
	return string(result), err
}

func TestAnswersWithAMisleadingType(t *testing.T) {
	s := serverOf(t, desk, Config{})
	for _, c := range []struct{ tool, contentType, body, want string }{
		{"file", "image/png;charset=ISO-8859-1", "\x89PNG", `"data":"iVBORw=="`},
		{"file", "application/zip; charset=utf8", "PK\xff", `"blob":"UEv/"`},
		{"file", "application/xml; charset=ISO-8859-1", "<a>\xe9</a>", "é"},
		{"file", "text/plain", "[ 1 ]", "[ 1 ]"},
		{"list", "text/html", "[ 1 ]", `"reach/body":"json"`},
	} {
		x, err := s.prepared(c.tool, nil)
		testenv.Must(t, err)
		if got, err := x.resultOf(200, c.contentType, c.body); !strings.Contains(got, c.want) {
			t.Errorf("%+v: got %s, %v", c, got, err)
		}
	}
	x, err := s.prepared("open", nil) // the document does not require its body
	testenv.Must(t, err)
	if got, err := x.resultOf(200, "text/plain; charset=utf-8", `{"ok": false}`); err == nil {
		t.Errorf("a rejected write reads as %s", got)
	}
}

// withHeaders prepares a call under the operator's headers, from a client whose token nobody has verified.
func withHeaders(t *testing.T, cfg Config, headers http.Header, token string) *apiCall {
	t.Helper()
	lines := map[string]string{}
	for name := range headers {
		lines[name] = headers.Get(name)
		cfg.Headers = append(cfg.Headers, name)
	}
	source, err := credential.New(credential.Config{Headers: lines})
	testenv.Must(t, err)
	s := serverOf(t, desk, cfg)
	c := s.current.Load()
	x := &apiCall{tool: c.tools["list"], catalog: c, peer: peerCalling("list", nil)}
	x.peer.Version = "2025-11-25"
	x.peer.Caller, x.peer.Header = new(policy.Caller), http.Header{"Authorization": {"Bearer " + token}}
	x.peer.Credential, err = source.Credential(t.Context(), x.peer.Request)
	testenv.Must(t, err)
	testenv.Must(t, x.prepare(&s.cfg))
	return x
}

func TestAGuessAtTheOperatorsCredentialLearnsNothing(t *testing.T) {
	for _, guess := range []string{"made_up_0", "made_up_1"} {
		x := withHeaders(t, Config{}, http.Header{"Authorization": {"Bearer made_up_0123"}}, guess)
		if x.callersOwn || x.secrets.hideText(guess) != guess {
			t.Errorf("%s is treated unlike a wrong guess", guess)
		}
	}
}

func TestEachCredentialIsHiddenWhole(t *testing.T) {
	cfg := Config{
		BaseURL:  &url.URL{Scheme: "http", Host: "127.0.0.1:1", RawQuery: "key=in-the-base&version=2026-01-01"},
		Defaults: map[string]string{"sid": "YWJj+/x=="},
	}
	x := withHeaders(t, cfg, http.Header{"Authorization": {`Token token="1234567890"`}}, "other")
	if got := x.out.Header.Get("Cookie"); got != "sid=YWJj+/x==" {
		t.Errorf("the API's key was sent as %s", got)
	}
	if got := x.secrets.hideText("in-the-base 2026-01-01 1234567890 YWJj+/x=="); got != "[redacted] 2026-01-01 [redacted] [redacted]" {
		t.Errorf("got %s", got)
	}
	// This one is as long as what replaces it.
	if got, err := x.resultOf(200, "application/json", `{"id":1234567890}`); !jsontext.Value(got).IsValid() {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestAdviceKnowsOfATokenInAnotherHeader(t *testing.T) {
	for want, fromClient := range map[string][]string{"could help": {"X-Api-Key"}, "will not help": {"X-Trace"}} {
		x := withHeaders(t, Config{FromClient: fromClient}, http.Header{"X-Api-Key": {"made-up"}, "X-Trace": {"1"}}, "")
		if got := x.advice(http.StatusUnauthorized); !strings.Contains(got, want) {
			t.Errorf("%v: got %s", fromClient, got)
		}
	}
}

func TestARequestIsNotManyTimesItsArguments(t *testing.T) {
	s := serverOf(t, `openapi: 3.0.0
paths:
  /a:
    get: {operationId: query, parameters: [{name: q, in: query, style: deepObject}]}
    put: {operationId: form, requestBody: {content: {application/x-www-form-urlencoded: {}}}}
    post: {operationId: parts, requestBody: {content: {multipart/form-data: {}}}}
    patch: {operationId: json, requestBody: {content: {application/json: {}}}}`, Config{})
	wide := fmt.Sprintf(`{"%s":[%s0]}`, strings.Repeat("k", 10_000), strings.Repeat("0,", 5_000))
	for tool, arg := range map[string]string{"query": "q", "form": "body", "parts": "body", "json": "body"} {
		_, err := s.prepared(tool, []byte(`{"`+arg+`":`+wide+`}`))
		if refused := strings.Contains(fmt.Sprint(err), "limit of 16 MiB"); refused == (tool == "json") {
			t.Errorf("%s: got %v", tool, err)
		}
	}
	x, err := s.prepared("query", []byte(`{"q":[1e3,1e999]}`))
	testenv.Must(t, err)
	if x.url.RawQuery != "q%5B0%5D=1000&q%5B1%5D=1e999" {
		t.Errorf("got %.100s", x.url.RawQuery)
	}
}

func TestAPathThatCouldNotBeReadIsOutOfReach(t *testing.T) {
	s := serverOf(t, "openapi: 3.0.0\npaths: {'/a/{x}': {get: {operationId: get}}, /a/reset: {$ref: '#/gone'}}", Config{})
	for value, refused := range map[string]bool{"reset": true, "7": false} {
		if _, err := s.prepared("get", []byte(`{"x":"`+value+`"}`)); (err != nil) != refused {
			t.Errorf("%s: got %v", value, err)
		}
	}
}
