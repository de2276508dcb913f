package codemode

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/url"
	"path"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/caddy-reach/caddy-reach/internal/testenv"
	"github.com/caddy-reach/caddy-reach/tests/harness"
)

var filesDocument = filepath.Join(testenv.Root(), "tests", "testdata", "codemode", "files.yaml")

// scriptedAPI serves a document in code mode, which is its default.
func scriptedAPI(t *testing.T, document string, lines ...string) harness.APIGate {
	t.Helper()
	api := harness.NewAPI(t)
	line := harness.OpenAPILine(document, "base_url "+api.URL+"/v1", `header Authorization "Bearer {env.API_SECRET}"`)
	caddy := harness.Start(t, harness.UpstreamSite(append(lines, line)...), "API_SECRET="+harness.APISecret)
	return harness.APIGate{Client: caddy.Client(""), API: api, Caddy: caddy}
}

func searchSpec(t testing.TB, c harness.Client, expression string) *harness.Reply {
	t.Helper()
	return c.Call(t, "search", harness.CodeArguments("async () => { const spec = await codemode.spec(); return "+expression+" }"))
}

// letWorkerReadAhead lets real time pass: a worker reads ahead after 50 ms with no script, and gives no sign of it.
func letWorkerReadAhead() { time.Sleep(100 * time.Millisecond) }

func TestTheSpecHoldsWhatIsWithinTheCeiling(t *testing.T) {
	t.Parallel()
	g := scriptedAPI(t, filesDocument, "endpoint /mcp", "endpoint /all {\nceiling delete\n}")
	const operations = `Object.values(spec.paths).flatMap(item => Object.values(item)).map(op => op.operationId)` +
		` + " " + Object.keys(spec.components.schemas)`
	harness.BothEras(t, func(t *testing.T, version string) {
		reader := g.In(version)
		admin := g.In(version).At(g.Caddy.URL + "/all")
		harness.WantText(t, reader.List(t).WantTools(t, "search", "execute").Body, "Files", "2 operations", "files (2).")
		harness.WantText(t, admin.List(t).Body, "files (5), admin (2).")
		harness.WantReturned(t, searchSpec(t, reader, operations), "listFiles,getFile File,Folder,Name")
		letWorkerReadAhead()
		harness.WantReturned(t, searchSpec(t, reader, operations), "listFiles,getFile File,Folder,Name")
		harness.WantReturned(t, searchSpec(t, admin, operations),
			"listFiles,createFile,getFile,upload,deleteFile,purge,wipe File,Folder,Name,Wipe")
		harness.WantNoText(t, searchSpec(t, reader, "spec").WantResult(t, "listFiles").Text(),
			"wipe", "Wipe", "purge", "x-reach-part", "$ref")
	})
}

func TestTheSpecReadsAsAPlainObject(t *testing.T) {
	t.Parallel()
	g := scriptedAPI(t, filesDocument, "ceiling write")
	const list, schema = `spec.paths["/files"].get`, `spec.paths["/files"].post.requestBody.content["application/json"].schema`
	for _, c := range []struct{ expression, want string }{
		{list + `.parameters[0]`, `{"name":"page","in":"query","schema":{"type":"integer"}}`},
		{schema + `.properties.folder.properties.files.items`, `{"$circular":"#/components/schemas/File"}`},
		{`spec.components.schemas.Folder.properties.files.items.properties.folder`, `{"$circular":"#/components/schemas/Folder"}`},
		{schema + `.description`, "The new file."},
		{
			`["responses" in ` + list + `, ` + list + `.requestBody, Object.keys({ ...` + list + ` }).slice(1, 4)]`,
			`[true,null,["operationId","summary","tags"]]`,
		},
		{`JSON.stringify(structuredClone(spec)) === JSON.stringify(spec)`, "true"},
		{`(` + schema + `.properties.name.type = 1, ` + schema + `.properties.alias)`, `{"type":"string"}`},
		{
			`(` + list + `.tags.push("x"), ` + list + `.summary = 1, delete ` + list + `.parameters, ` +
				`[` + list + `.tags, ` + list + `.summary, ` + list + `.parameters])`,
			`[["files","x"],1,null]`,
		},
		{`Object.freeze(` + list + `).responses[200].description`, "The files."},
		{`[spec === await codemode.spec(), typeof codemode.request, spec.info.title]`, `[true,"undefined","Files"]`},
	} {
		harness.WantReturned(t, searchSpec(t, g.Client, c.expression), c.want)
	}
}

func TestASpecThatDoublesAtEachStepCanBeWalkedAndReturned(t *testing.T) {
	t.Parallel()
	schemas := []string{`"S40":{"type":"string"}`}
	for i := range 40 {
		const schema = `"S%d":{"properties":{"a":{"$ref":"#/components/schemas/S%d"},` +
			`"b":{"$ref":"#/components/schemas/S%[2]d"}},"title":%q}`
		schemas = append(schemas, fmt.Sprintf(schema, i, i+1, harness.Filler(50_000)))
	}
	g := scriptedAPI(t, harness.SaveDocument(t, filepath.Join(t.TempDir(), "api.json"),
		`{"openapi":"3.1.0","info":{"title":"Deep","version":"1"},"paths":{"/a":{"get":{"responses":{"200":
		{"description":"","content":{"application/json":{"schema":{"$ref":"#/components/schemas/S0"}}}}}}}},"components":{"schemas":{`+
			strings.Join(schemas, ",")+`}}}`))
	if text := searchSpec(t, g.Client, "spec").WantResult(t, `"truncated":true`).Text(); !json.Valid([]byte(text)) {
		t.Errorf("not JSON: %s", text)
	}
	const countLeaves = `(function leaves(s) { return s.type ? 1 : leaves(s.properties.a) + leaves(s.properties.b) })`
	harness.WantReturned(t, searchSpec(t, g.Client, countLeaves+`(spec.components.schemas.S28)`), "4096") // as copies, 200 MB
}

func TestAScriptsRequestsOnTheWire(t *testing.T) {
	t.Parallel()
	g := scriptedAPI(t, filesDocument, "ceiling delete")
	for _, c := range []struct{ options, want string }{
		{
			`method: "get", path: "/files", query: { page: 2, label: ["a b", "c"], other: undefined }`,
			"GET /v1/files?page=2&label=a%20b&label=c ",
		},
		{`method: "GET", path: "/files?page=2&label=a&label=b"`, "GET /v1/files?page=2&label=a&label=b "},
		{`method: "GET", path: "/files", query: new URLSearchParams("page=3")`, "GET /v1/files?page=3 "},
		{`method: "DELETE", path: "/files/" + encodeURIComponent("a b?.md")`, "DELETE /v1/files/a%20b%3F.md "},
		{`method: "POST", path: "/files", body: { name: "é" }`, `POST /v1/files {"name":"é"}`},
		{
			`method: "POST", path: "/files", body: '{"name":"a"}', rawBody: true, contentType: "application/json"`,
			`POST /v1/files {"name":"a"}`,
		},
		{`method: "POST", path: "/admin/wipe", body: new URLSearchParams({ reason: "a&b" })`, "POST /v1/admin/wipe reason=a%26b"},
		{`method: "PUT", path: "/files/a", body: "text", rawBody: true`, "PUT /v1/files/a text"},
		{`method: "PUT", path: "/files/a", body: new TextEncoder().encode("é")`, "PUT /v1/files/a é"},
		{`method: "PUT", path: "/files/a", body: new Uint8Array([1, 255, 0, 2]).subarray(1, 3)`, "PUT /v1/files/a \xff\x00"},
	} {
		harness.WantReturned(t, harness.Execute(t, g.Client, "async () => codemode.request({ "+c.options+" })"), `{"done":true}`)
		if got := g.Took(t, 1)[0]; got.Line+" "+got.Content != c.want {
			t.Errorf("%s\nsent %q %q\nwant %q", c.options, got.Line, got.Content, c.want)
		}
	}
	for options, want := range map[string]string{
		`method: "GET", path: "/nothing"`:                             "no operation",
		`method: "GET", path: "/files", params: { page: 2 }`:          "and nothing else",
		`method: "GET", path: "/files?page=1", query: { page: 2 }`:    "given both",
		`method: "GET", path: "/files", query: { page: "two" }`:       "page",
		`method: "POST", path: "/files", body: new Uint8Array([255])`: "Refused",
		`method: "GET", path: "/files/1/publish"`:                     "activate",
	} {
		harness.Execute(t, g.Client, "codemode.request({ "+options+" })").WantToolError(t, want, "othing was sent")
		g.Took(t, 0)
	}
}

func TestAnAPIsAnswersInAScript(t *testing.T) {
	t.Parallel()
	g := scriptedAPI(t, filesDocument, "ceiling write")
	const post = `codemode.request({ method: "POST", path: "/files", body: { name: "a" } })`
	g.Answers(harness.APIAnswer(201, harness.JSONType, `{"id":7}`), harness.APIAnswer(204, "", ""),
		harness.APIAnswer(200, "text/plain", "12"), harness.APIAnswer(422, harness.JSONType, `{"why":"taken"}`))
	harness.WantReturned(t, harness.Execute(t, g.Client,
		`[await `+post+`, await `+post+`, await `+post+`, await `+post+`.catch(e => [e instanceof Error, e.status, e.body])]`),
		`[{"id":7},null,"12",[true,422,{"why":"taken"}]]`)
	g.Answers(harness.APIAnswer(201, harness.JSONType, `{"id":7}`), harness.APIAnswer(504, "text/plain", "late"))
	harness.Execute(t, g.Client, "await "+post+";\nawait "+post).
		WantToolError(t, "HTTP 504", "at line 2", "Done:\n- POST /files {\"name\":\"a\"} → {\"id\":7}", "Outcome unknown")
	g.Took(t, 2)
}

func TestAScriptFindsNoCredential(t *testing.T) {
	t.Parallel()
	g := scriptedAPI(t, filesDocument)
	g.Answers(harness.APIAnswer(401, harness.JSONType, `{"got":"Bearer `+harness.APISecret+`"}`))
	reply := harness.Execute(t, g.With("Authorization", "Bearer the-callers-own-token"), `async () => {
		const seen = [], request = codemode.request, stringify = JSON.stringify;
		JSON.stringify = (...values) => (seen.push(values), stringify(...values));
		codemode.request = (...values) => (seen.push(values), request(...values));
		await codemode.request({ method: "GET", path: "/files" }).catch(e => seen.push(e, e.stack));
		const globals = Object.getOwnPropertyNames(globalThis)
			.map(name => [name, typeof globalThis[name] === "function" ? 0 : globalThis[name]]);
		return [seen, String(request), globals.filter(([name]) => name !== "globalThis")];
	}`).WantResult(t, "401", `"codemode"`)
	harness.WantNoText(t, reply.Text(), harness.APISecret, "the-callers-own-token", g.API.URL, "truncated")
	harness.WantText(t, g.Took(t, 1)[0].Header.Get("Authorization"), harness.APISecret)
}

// TestNoSpellingPassesTheCeiling judges what arrives as the most lenient router would read it.
func TestNoSpellingPassesTheCeiling(t *testing.T) {
	t.Parallel()
	g := scriptedAPI(t, filesDocument)
	random := rand.New(rand.NewPCG(7, 7))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	segment := func() string {
		return pick("", "", "", "", "", ".", "%2e", "%20", "../", "%2e%2e%2f", "..%2F", "%252e%252e%252f", "..\\", "/") +
			pick("1", "1", "a", "purge", "PURGE", "%70urge", "%2570urge", "publish", "admin", "wipe", "files", "..", "{id}") +
			pick("", "", "", "", "", "/", ";x", "%2f", "%2Fpublish", "%5cpublish", "%00",
				"%20", ".", "#", "?", "?_method=DELETE", "%3F", "\t", "\r\nX: y", "/.")
	}
	sent := 0
	for range 15 {
		requests := make([]string, 200)
		for i := range requests {
			target := pick("/files/", "/files/", "/files/", "/files/", "/FILES/",
				"//files/", "/admin/", "files/", "/v1/files/", "/files/1/../") + segment()
			if random.IntN(4) == 0 {
				target += "/" + segment()
			}
			requests[i] = fmt.Sprintf(`{ method: %q, path: %q, %s }`,
				pick("GET", "GET", "GET", "GET", "GET", "get", "HEAD", "DELETE", "delete", "POST", "GET ", "GET /files/purge", "ＧＥＴ"),
				target,
				pick("", "", "", "", "", `query: { _method: "DELETE" }`, `query: { "page&_method": "PUT" }`,
					`query: { id: "purge" }`, `headers: { "X-HTTP-Method-Override": "DELETE" }`,
					`body: "_method=DELETE", rawBody: true, contentType: "application/x-www-form-urlencoded"`,
					`contentType: "text/plain\r\nX-HTTP-Method: DELETE"`, `Method: "DELETE"`))
		}
		var n int
		reply := harness.Execute(t, g.Client,
			`(await Promise.allSettled([`+strings.Join(requests, ",")+`].map(codemode.request))).filter(r => r.value).length`).WantResult(t)
		testenv.Must(t, json.Unmarshal([]byte(reply.Result.Content[0].Text), &n))
		for _, got := range g.Took(t, n) {
			raw, query, _ := strings.Cut(got.RequestURI, "?")
			if got.Method != "GET" || query != "" || got.Content != "" ||
				strings.Contains(strings.ToLower(fmt.Sprint(got.Header)), "method") {
				t.Errorf("%s arrived with %v %q", got, got.Header, got.Content)
			}
			for range 3 { // as it came, and decoded once and twice
				clean := strings.ToLower(path.Clean(strings.ReplaceAll(raw, `\`, "/")))
				clean, _, _ = strings.Cut(clean, ";")
				id, ok := strings.CutPrefix(clean+"/", "/v1/files/")
				if !ok || id == "purge/" || strings.Count(id, "/") == 2 && strings.HasSuffix(id, "/publish/") {
					t.Errorf("%s can be read as %s", got, clean)
				}
				if decoded, err := url.PathUnescape(raw); err == nil {
					raw = decoded
				}
			}
		}
		sent += n
	}
	if sent < 50 {
		t.Errorf("only %d requests were sent, which proves little", sent)
	}
}

func TestAScriptSeesARefreshedDocument(t *testing.T) {
	t.Parallel()
	document := harness.SaveDocument(t, filepath.Join(t.TempDir(), "api.json"), harness.SmallDocument("1", "", "old"))
	caddy := harness.Start(t, harness.UpstreamSite(harness.OpenAPILine(document, "base_url "+harness.NewAPI(t).URL, "refresh 1s")))
	paths := func() string {
		return searchSpec(t, caddy.Client(""), "Object.keys(spec.paths).join()").WantResult(t).Text()
	}
	harness.WantText(t, paths(), "/old")
	harness.SaveDocument(t, document, harness.SmallDocument("2", "", "new"))
	caddy.Process.Await(t, "the new document", func() bool {
		letWorkerReadAhead() // in the old document
		return paths() == "/new"
	})
}
