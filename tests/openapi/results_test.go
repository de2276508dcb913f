package openapi

import (
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	apiserve "github.com/caddy-reach/caddy-reach/internal/openapi/serve"
	"github.com/caddy-reach/caddy-reach/internal/protocol/rawjson"
	"github.com/caddy-reach/caddy-reach/tests/harness"
)

const animal7 = `{"id":"7"}`

func TestOpenAPIResults(t *testing.T) {
	t.Parallel()
	g := startAPIGate(t, nil)
	legacy := g.Initialize(t)
	for _, c := range []struct {
		answer             http.HandlerFunc
		text, also         string
		modern, old        string // structuredContent
		status             int
		isError            bool
		scriptSees, asTool string
	}{
		{answer: harness.APIAnswer(204, "", ""), text: "204 No Content", status: 204, scriptSees: "null"},
		{answer: harness.APIAnswer(200, harness.JSONType, "{\n \"name\": null, \"id\": 9007199254740993}"),
			text: `{"name":null,"id":9007199254740993}`, status: 200,
			modern: `{"name":null,"id":9007199254740993}`, old: `{"name":null,"id":9007199254740993}`,
			scriptSees: `{"name":null,"id":9007199254740993}`},
		{
			answer:     harness.APIAnswer(200, harness.JSONType, `[1]`, "Link", `</next>; rel="next"`),
			text:       "[1]",
			also:       "Link: </next>",
			modern:     "[1]",
			status:     200,
			scriptSees: "[1]",
		},
		{
			answer:     harness.APIAnswer(200, "image/png", "\x89PNG"),
			text:       "4 bytes of image/png",
			also:       `{"type":"image","data":"iVBORw==","mimeType":"image/png"}`,
			status:     200,
			scriptSees: `"iVBORw=="`,
		},
		{
			answer:     harness.APIAnswer(200, "application/zip", "PK\x00"),
			text:       "3 bytes",
			also:       `"blob":"UEsA"`,
			status:     200,
			scriptSees: `"UEsA"`,
		},
		{answer: harness.APIAnswer(200, "text/plain; charset=iso-8859-1", "caf\xe9"), text: "café", status: 200, scriptSees: `"café"`},
		{answer: harness.APIAnswer(200, harness.JSONType, "{broken"), text: "{broken", status: 200, scriptSees: `"{broken"`},
		{
			answer:     harness.APIAnswer(404, "text/plain", "no such animal\n"),
			text:       "The API answered HTTP 404 Not Found.\nno such animal",
			isError:    true,
			status:     404,
			scriptSees: `"no such animal"`,
		},
		{
			answer:     harness.APIAnswer(500, harness.JSONType, `{"error": "boom"}`),
			text:       "The API answered HTTP 500",
			isError:    true,
			status:     500,
			scriptSees: `{"error":"boom"}`,
		},
		{
			answer:     harness.APIAnswer(500, harness.JSONType, `{"error":"boom"}`),
			asTool:     "delete_animal",
			text:       "outcome is unknown",
			isError:    true,
			status:     500,
			scriptSees: `{"error":"boom"}`,
		},
		{
			answer:     harness.APIAnswer(200, harness.JSONType, `{"success":false}`),
			asTool:     "delete_animal",
			text:       "failed",
			isError:    true,
			status:     200,
			scriptSees: `{"success":false}`,
		},
		{
			answer:     harness.APIAnswer(403, "", ""),
			asTool:     "put_animal",
			text:       "zoo:read and zoo:write. Reconnecting will not help",
			isError:    true,
			status:     403,
			scriptSees: "null",
		},
		{
			answer:     harness.APIAnswer(429, "", "", "Retry-After", "600"),
			text:       "Try again in 600 seconds",
			isError:    true,
			status:     429,
			scriptSees: "null",
		},
	} {
		if c.asTool == "" {
			c.asTool = "get_animal"
		}
		for client, structured := range map[*harness.Client]string{&g.Client: c.modern, &legacy: c.old} {
			g.Answers(c.answer)
			reply := client.Call(t, c.asTool, animal7).WantStatus(t, http.StatusOK)
			g.Took(t, 1)
			harness.WantText(t, reply.Text(), c.text)
			harness.WantText(t, reply.Body, c.also)
			result := rawjson.Get([]byte(reply.Body), "result")
			out := apiserve.ReadResult(result)
			if string(rawjson.Get(result, "structuredContent")) != structured ||
				out.IsError != c.isError || out.Status != c.status || string(out.Body) != c.scriptSees {
				t.Errorf("want %+v\ngot %s\nread as %d %s", c, reply.Body, out.Status, out.Body)
			}
		}
	}
}

func TestOpenAPIRetries(t *testing.T) {
	t.Parallel()
	g := startAPIGate(t, nil)
	ok, hangUp := harness.APIAnswer(200, harness.JSONType, `{}`), func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

	g.Answers(harness.APIAnswer(503, "", ""), ok)
	g.Call(t, "get_animal", animal7).WantResult(t)
	g.Took(t, 2)
	g.Answers(harness.APIAnswer(429, "", ""), ok)
	g.Call(t, "delete_animal", animal7).WantResult(t)
	g.Took(t, 2)
	// On a connection that has been used, net/http would itself repeat the last two.
	for _, failure := range []http.HandlerFunc{harness.APIAnswer(504, "", ""), hangUp} {
		for tool, arguments := range map[string]string{
			"delete_animal": animal7,
			"feed":          animal7,
			"put_animal":    `{"id":"7","Idempotency-Key":"k","body":{}}`,
		} {
			g.Answers(ok, failure, ok)
			g.Call(t, "get_animal", animal7).WantResult(t)
			g.Call(t, tool, arguments).WantToolError(t, "outcome is unknown")
			if got := g.Took(t, 2)[1]; got.TransferEncoding != nil {
				t.Errorf("%s was sent in chunks", tool)
			}
		}
	}
	// Nor does it add its own attempts at a read to the gate's three.
	g.Answers(ok, hangUp)
	g.Call(t, "get_animal", animal7).WantResult(t)
	g.Call(t, "get_animal", animal7).WantToolError(t, "3 attempts")
	g.Took(t, 4)
}

func TestOpenAPIRedirects(t *testing.T) {
	t.Parallel()
	g := startAPIGate(t, nil, "deny search")
	other := harness.NewAPI(t)
	to := func(status int, location string) http.HandlerFunc {
		return harness.APIAnswer(status, "", "", "Location", location)
	}
	ok := harness.APIAnswer(200, harness.JSONType, `{}`)

	g.Answers(to(302, other.URL+"/x"))
	g.Call(t, "get_animal", animal7).WantToolError(t, strings.TrimPrefix(other.URL, "http://"), "base_url")
	other.Took(t, 0)
	g.Answers(to(301, "/v2/animals/8"), ok)
	g.Call(t, "get_animal", animal7).WantResult(t)
	harness.WantText(t, g.Took(t, 2)[1].Line, "GET /v2/animals/8")
	g.Answers(to(307, "/v2/animals/7/"), ok)
	g.Call(t, "put_animal", `{"id":"7","body":{"id":1}}`).WantResult(t)
	harness.WantText(t, g.Took(t, 2)[1].Content, `{"id":1}`)

	g.Answers(to(302, "/v2/animals/release"), ok)
	g.Call(t, "get_animal", animal7).WantToolError(t, "call release_all")
	g.Took(t, 1)
	// The document has this one at the same level, but the operator denies it.
	g.Answers(to(302, "/v2/search"), ok)
	g.Call(t, "get_animal", animal7).WantToolError(t, "another operation, GET /search")
	g.Took(t, 1)
	g.Answers(to(302, "/v2/animals/7?_method=DELETE"), ok)
	g.Call(t, "get_animal", animal7).WantToolError(t, "method")
	g.Took(t, 1)
	g.Answers(to(302, "/v2/archive/7.json"), ok)
	g.Call(t, "get_animal", animal7).WantResult(t)
	g.Took(t, 2)
	g.Answers(to(302, "/login"), ok)
	g.Call(t, "delete_animal", animal7).WantToolError(t, "302", "outcome is unknown")
	g.Took(t, 1)
}

func TestARedirectDoesNotPassARuleOnArguments(t *testing.T) {
	t.Parallel()
	g := startAPIGate(t, nil, "deny get_animal when `args.id == \"8\"`")
	g.Answers(harness.APIAnswer(301, "", "", "Location", "/v2/animals/8"))
	g.Call(t, "get_animal", animal7).WantToolError(t, "/v2/animals/8", "a rule on this tool's arguments")
	g.Took(t, 1)
	g.Answers(harness.APIAnswer(301, "", "", "Location", "/v2/animals/7/"), harness.APIAnswer(200, harness.JSONType, `{}`))
	g.Call(t, "get_animal", animal7).WantResult(t)
}

func TestOpenAPIKeepsCredentialsOut(t *testing.T) {
	t.Parallel()
	const key = "key-in-the-query"
	g := startAPIGate(t,
		[]string{`header Authorization "Bearer {env.API_SECRET}"`, "default api_key " + key, "header X-Version 2026-01-01"})
	for _, status := range []int{200, 401, 500} {
		g.Answers(func(w http.ResponseWriter, r *http.Request) {
			token := r.Header.Get("Authorization")
			w.Header().Set("Link", r.RequestURI)
			w.Header().Set("Content-Type", harness.JSONType)
			w.WriteHeader(status)
			_, _ = io.WriteString(w, `["`+strings.NewReplacer("/", `\/`, "+", `\u002B`).Replace(token)+
				`","`+url.QueryEscape(token)+`","`+r.RequestURI+`","2026-01-01"]`)
		})
		reply := g.Call(t, "get_animal", animal7)
		if got := g.Took(t, 1)[0]; got.Header.Get("Authorization") != "Bearer "+harness.APISecret || got.URL.RawQuery != "api_key="+key {
			t.Errorf("the API got %s with %v", got, got.Header)
		}
		harness.WantText(t, reply.Text(), "Bearer [redacted]", "2026-01-01")
		harness.WantNoText(t, reply.Body, "s3cret", key)
	}
	harness.WantNoText(t, g.List(t).Body+g.Caddy.Log(), "s3cret", key)
}

func TestOpenAPIPassesOnACallersToken(t *testing.T) {
	t.Parallel()
	const line = "header Authorization {http.request.header.Authorization}"
	g := startAPIGate(t, []string{line})
	g.Answers(harness.APIAnswer(401, "text/plain", "anas-own-token has expired"))
	reply := g.With("Authorization", "Bearer anas-own-token").Call(t, "get_animal", animal7).
		WantToolError(t, "zoo:read", "reconnecting with a valid one could help")
	harness.WantNoText(t, reply.Body, "anas-own-token")
	harness.WantText(t, g.Took(t, 1)[0].Header.Get("Authorization"), "Bearer anas-own-token")

	// The gate's own token is never the API's to see.
	site := strings.Replace(harness.UpstreamSite(harness.OpenAPILine(openAPIFile("zoo.yaml"), line, "base_url "+g.API.URL)),
		"sign_in off", "", 1)
	caddy := harness.Start(t, site)
	harness.DirectClient(caddy, caddy.Key(t, "ana", "read")).Call(t, "get_animal", animal7).WantToolError(t, "sign_in off")
	g.Took(t, 0)
}
