package openapi

import (
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caddy-reach/caddy-reach/internal/testenv"
	"github.com/caddy-reach/caddy-reach/tests/harness"
)

func TestOpenAPIRequestsOnTheWire(t *testing.T) {
	t.Parallel()
	g := startAPIGate(t, []string{"default account_id 42"})
	for _, c := range []struct{ tool, arguments, line, contentType, body string }{
		{tool: "search", arguments: `{"tags":["a","b,c"]}`, line: "GET /v2/search?tags=a,b%2Cc"},
		{
			tool:      "search",
			arguments: `{"kind":["a b","c&d=e"],"piped":["a","b"]}`,
			line:      "GET /v2/search?kind=a%20b&kind=c%26d%3De&piped=a%7Cb",
		},
		{tool: "search", arguments: `{"filter":{"eq":"x"}}`, line: "GET /v2/search?filter%5Beq%5D=x"},
		{tool: "search", arguments: `{"filter":"{\"eq\":\"x\"}","tags":null}`, line: "GET /v2/search?filter%5Beq%5D=x"},
		{tool: "search", arguments: `{"extra":{"a":1},"where":{"b":true}}`, line: "GET /v2/search?a=1&where=%7B%22b%22%3Atrue%7D"},
		{
			tool:      "search",
			arguments: `{"top":9007199254740993,"page_size":2.0}`,
			line:      "GET /v2/search?%24top=9007199254740993&page%5Bsize%5D=2",
		},
		{tool: "get_animal", arguments: `{"id":"a?x=1#y"}`, line: "GET /v2/animals/a%3Fx%3D1%23y"},
		{tool: "get_animal", arguments: `{"id":"docs/a.md"}`, line: "GET /v2/animals/docs%2Fa.md"},
		{tool: "get_animal", arguments: `{"id":"50% é..x"}`, line: "GET /v2/animals/50%25%20%C3%A9..x"},
		{tool: "get_file", arguments: `{"path":"docs/a b.md"}`, line: "GET /v2/accounts/42/files/docs/a%20b.md"},
		{tool: "get_file", arguments: `{"account_id":7,"path":"a?b"}`, line: "GET /v2/accounts/7/files/a%3Fb"},
		{tool: "delete_animal", arguments: `{"id":"7"}`, line: "DELETE /v2/animals/7"},
		{"put_animal", `{"id":"7","body_query":"q","body":{"id":8}}`, "PUT /v2/animals/7?body=q", harness.JSONType, `{"id":8}`},
		{
			"add_animals", `{"body":[{"legs":9007199254740993,"diet":null,"young":[{"name":"a"}]}]}`,
			"POST /v2/animals", harness.JSONType, `[{"legs":9007199254740993,"diet":null,"young":[{"name":"a"}]}]`,
		},
		{"update_animal", `{"id":"7","body":"{\"name\": \"Rex\"}"}`, "PATCH /v2/animals/7", harness.JSONType, `{"name":"Rex"}`},
		{
			"book_visit", `{"body":{"name":"A & B","days":["mo","tu"],"card":{"cvc":1}}}`, "POST /v2/visits",
			"application/x-www-form-urlencoded", "name=A%20%26%20B&days=mo&days=tu&card%5Bcvc%5D=1",
		},
		{"put_photo", `{"body":"AAH/"}`, "PUT /v2/photos", "application/octet-stream", "\x00\x01\xff"},
		{"add_note", `{"body":"{\"a\": 1}"}`, "POST /v2/notes", "text/plain", `{"a": 1}`},
		{"add_note", `{"body":"# Hi","content_type":"text/markdown"}`, "POST /v2/notes", "text/markdown", "# Hi"},
	} {
		g.Call(t, c.tool, c.arguments).WantResult(t, `{"done":true}`)
		if got := g.Took(t, 1)[0]; got.Line != c.line || got.Header.Get("Content-Type") != c.contentType || got.Content != c.body {
			t.Errorf("%s %s:\n got %s %q %q\nwant %s %q %q",
				c.tool, c.arguments, got, got.Header.Get("Content-Type"), got.Content, c.line, c.contentType, c.body)
		}
	}

	g.With("Authorization", "Bearer the-clients-own").With("Cookie", "a=b").Call(t, "search", `{"X-Trace":"t1","theme":"x; admin=1"}`).
		WantResult(t)
	h := g.Took(t, 1)[0].Header
	if h.Get("X-Trace") != "t1" || h.Get("Cookie") != "theme=x%3B%20admin%3D1" || h.Get("Authorization") != "" {
		t.Errorf("the API got %v", h)
	}

	g.Call(t, "add_photo",
		`{"body":{"title":"Rex","meta":{"a":1},"photo":{"filename":"rex.png","content_type":"image/png","base64":"AAH/"}}}`).WantResult(t)
	got := g.Took(t, 1)[0]
	_, params, err := mime.ParseMediaType(got.Header.Get("Content-Type"))
	testenv.Must(t, err)
	parts := multipart.NewReader(strings.NewReader(got.Content), params["boundary"])
	for _, want := range []string{"title|||Rex", `meta||application/json|{"a":1}`, "photo|rex.png|image/png|\x00\x01\xff"} {
		part, err := parts.NextPart()
		testenv.Must(t, err)
		data, _ := io.ReadAll(part)
		if got := fmt.Sprintf("%s|%s|%s|%s", part.FormName(), part.FileName(), part.Header.Get("Content-Type"), data); got != want {
			t.Errorf("got the part %q, want %q", got, want)
		}
	}
}

func TestOpenAPIRefusesBeforeSending(t *testing.T) {
	t.Parallel()
	g := startAPIGate(t, []string{"default account_id 42"},
		`deny get_file when "has(args.account_id) && args.account_id == 42 && args.path == 'private'"`,
		`deny update_animal when "type(args.body) == map && has(args.body.diet)"`)
	for _, c := range []struct{ tool, arguments, why string }{
		{"get_animal", `{"id":"../../admin"}`, `".."`},
		{"get_animal", `{"id":".."}`, `".."`},
		{"get_animal", `{"id":"%2e%2E"}`, `".."`},
		{"get_animal", `{"id":"..;x\\admin"}`, `".."`},
		{"get_animal", `{"id":""}`, "empty"},
		{"get_animal", `{"id":"/"}`, "empty"},
		{"get_animal", `{"id":"a\u0000"}`, "control"},
		{"get_animal", `{"id":"release"}`, "release_all"},
		{"get_animal", `{"id":"RELEASE.json"}`, "release_all"},
		{"get_animal", `{"id":"7/feed"}`, "call feed"},
		{"get_animal", `{"id":"old"}`, "GET /animals/old"},
		{"get_animal", `{}`, "missing property 'id'"},
		{"get_file", `{"path":"docs/../../x"}`, `".."`},
		{"get_file", `{"path":"a//b"}`, "empty"},
		{"search", `{"Authorization":"Bearer mine"}`, "Authorization"},
		{"search", `{"api_key":"mine"}`, "api_key"},
		{"search", `{"X-HTTP-Method-Override":"DELETE"}`, "not allowed"},
		{"search", `{"X-Trace":"a\r\nX-Admin: 1"}`, "line break"},
		{"search", `{"extra":{"_method":"DELETE"}}`, "method"},
		{"search", `{"extra":{"api_key":"mine"}}`, "another parameter"},
		{"search", `{"top":1e999999}`, "out of range"},
		{"book_visit", `{"body":{"_method":"DELETE"}}`, "method"},
		{"put_photo", `{"body":"not base64!"}`, "base64"},
		{"add_photo", `{"body":{"photo":{"filename":"a\"; name=\"b","text":"x"}}}`, "quote"},
		{"update_animal", `{"id":"7","body":{}}`, "nothing to change. Give body at least one of: name, diet, legs, young"},
		{"update_animal", `{"id":"7","body":{"young":[{"legs":0}]}}`, "body.young.0.legs"},
		// Rules hold for what a default or a JSON string stands for.
		{"get_file", `{"path":"private"}`, "denied"},
		{"update_animal", `{"id":"7","body":"{\"diet\":\"meat\"}"}`, "denied"},
		{"release_all", `{}`, "activate"},
	} {
		t.Run(c.tool+c.arguments, func(t *testing.T) {
			g.Call(t, c.tool, c.arguments).WantToolError(t, c.why, "Nothing was sent")
			g.Took(t, 0)
		})
	}
}

func TestOpenAPITools(t *testing.T) {
	t.Parallel()
	g := startAPIGate(t, []string{"default account_id 42", "api_scopes zoo:read", "header X-Trace fixed", "output_schemas"},
		"group animals {\nceiling none\n}")
	harness.WantNoText(t, listedTool(t, g.Client, "search"), "Authorization", "api_key", "Override", "X-Trace")
	harness.WantText(t, listedTool(t, g.Client, "get_file"), `"required":["path"]`, "configured default")
	harness.WantText(t, listedTool(t, g.Client, "feed"), `"reach/level":"write"`, `"readOnlyHint":false`)
	for _, c := range []harness.Client{g.Client, g.Initialize(t)} {
		c.List(t).WantTools(t, "search", "update_animal", "delete_animal", "feed",
			"add_animals", "get_file", "book_visit", "add_photo", "put_photo", "add_note")
	}
	g.Call(t, "put_animal", `{"id":"7"}`).WantError(t, 200, -32602)
	g.Took(t, 0)

	harness.WantText(t, listedTool(t, startAPIGate(t, []string{"output_schemas"}).Client, "get_animal"),
		`"outputSchema":{"type":"object"`, `"reach/group":"animals"`)
}

func TestOpenAPISwaggerAsSavedOnWindows(t *testing.T) {
	t.Parallel()
	api := harness.NewAPI(t)
	text, err := os.ReadFile(openAPIFile("swagger.yaml"))
	testenv.Must(t, err)
	saved := "\ufeff" + strings.NewReplacer("{$HOST}", strings.TrimPrefix(api.URL, "http://"), "\r", "", "\n", "\r\n").Replace(string(text))
	file := harness.SaveDocument(t, filepath.Join(t.TempDir(), "API.YML"), saved)
	client := harness.DirectClient(harness.Start(t, harness.UpstreamSite("ceiling write", harness.OpenAPILine(file))), "")

	client.Call(t, "add_pet", `{"tags":["a","b"],"ids":[1,2],"body":{"name":"Rex","owner":null}}`).WantResult(t)
	client.Call(t, "rename_pet", `{"body":{"name":"Rex","aliases":["a","b"]}}`).WantResult(t)
	client.Call(t, "add_pet", `{"body":{}}`).WantToolError(t, "name")
	got := api.Took(t, 2)
	harness.WantText(t, got[0].Line+" "+got[0].Content, `POST /v1/pets?tags=a,b&ids=1&ids=2 {"name":"Rex","owner":null}`)
	harness.WantText(t, got[1].Line+" "+got[1].Content, `PUT /v1/pets name=Rex&aliases=a,b`)
}

func TestOpenAPIServers(t *testing.T) {
	t.Parallel()
	api, docs := harness.NewAPI(t), harness.NewAPI(t)
	docs.Answers(harness.APIAnswer(200, harness.JSONType, harness.SmallDocument("1", `{"url":"../rel"}`, "ping")))
	dir := t.TempDir()
	file := func(name, servers string) string {
		return harness.SaveDocument(t, filepath.Join(dir, name), harness.SmallDocument("1", servers, "ping"))
	}
	templated := file("t.json", `{"url":"{root}/{stage}","variables":{"root":{"default":"`+api.URL+`"},"stage":{"default":"beta"}}}`)
	endpoints := []struct {
		line string
		at   *harness.API
		want string
	}{
		{harness.OpenAPILine(file("a.json", `{"url":"`+api.URL+`/abs/"}`)), api, "GET /abs/ping"},
		{harness.OpenAPILine(templated), api, "GET /beta/ping"},
		{harness.OpenAPILine(templated, "base_url "+api.URL+"/wins"), api, "GET /wins/ping"},
		{harness.OpenAPILine(file("n.json", ""), "base_url "+api.URL), api, "GET /ping"},
		{harness.OpenAPILine(docs.URL + "/docs/v1/spec.json"), docs, "GET /docs/rel/ping"},
	}
	var lines []string
	for i, e := range endpoints {
		lines = append(lines, fmt.Sprintf("endpoint /%d {\n%s\n}", i, e.line))
	}
	caddy := harness.Start(t, harness.UpstreamSite(lines...))
	docs.Took(t, 1)
	for i, e := range endpoints {
		harness.DirectClient(caddy, "").At(fmt.Sprintf("%s/%d?codemode=false", caddy.URL, i)).Call(t, "ping", `{}`).WantResult(t)
		if got := e.at.Took(t, 1)[0].Line; got != e.want {
			t.Errorf("%s: got %s, want %s", e.line, got, e.want)
		}
	}
}
