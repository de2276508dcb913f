package oauthsrv_test

import (
	"compress/gzip"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddy-reach/caddy-reach/internal/platform/fetch"
	"github.com/caddy-reach/caddy-reach/oauthsrv"
)

const documentURL = "https://app.example/oauth/client.json"

func document(more object) object {
	doc := object{"client_id": documentURL, "client_name": "Documented", "redirect_uris": []string{callback}}
	maps.Copy(doc, more)
	return doc
}

func documentedApp(t *testing.T, more object) (*app, *web) {
	w := newWeb()
	w.serve(documentURL, 200, document(more))
	return &app{site: newSite(t, w.use), id: documentURL, redirect: callback}, w
}

func TestDocumentIsCachedAndItsLastGoodCopyServes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, w := documentedApp(t, nil)
		a.browser().consent(a.link()).want(200, "Documented", "<dd>app.example</dd>")
		got := a.connect()
		same(t, w.hits[documentURL], 1)

		for _, fail := range []func(){
			func() { w.serve(documentURL, 403, nil) },
			func() {
				w.routes[documentURL] = func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>Just a moment") }
			},
			func() { w.down = true },
		} {
			fail()
			a.restart(2 * day)
			before := w.hits[documentURL]
			a.connect()
			got = a.refresh(got.refresh).tokens()
			same(t, w.hits[documentURL], before+1)
		}
		a.restart(4 * day)
		a.refresh(got.refresh).want(503, "metadata document")

		w.down = false
		w.routes[documentURL] = func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Cache-Control", "public, max-age=300")
			answer(w, 200, document(object{"redirect_uris": []string{"https://app.example/new"}}))
		}
		got = a.refresh(got.refresh).tokens()
		a.browser().get(a.link()).want(400, "unknown address")
		w.serve(documentURL, 410, nil)
		time.Sleep(301 * time.Second)
		a.refresh(got.refresh).want(401, "invalid_client", "withdrawn")
	})
}

func TestDocumentsThatAreRefused(t *testing.T) {
	a, w := documentedApp(t, nil)
	for reason, more := range map[string]object{
		"its own URL": {"client_id": "https://claude.ai/client.json"}, "64 KiB": {"padding": strings.Repeat("x", 64<<10)},
		"client secret":    {"token_endpoint_auth_method": "client_secret_post"},
		"redirect URI":     {"redirect_uris": []string{"javascript:alert(1)"}},
		"jwks_uri must be": {"jwks_uri": "http://app.example/keys"}, "needs a jwks_uri": {"token_endpoint_auth_method": "private_key_jwt"},
	} {
		w.serve(documentURL, 200, document(more))
		a.browser().get(a.link()).want(503, "could not be fetched", reason, "!does not know")
	}
	w.serve(documentURL+"/moved", 200, document(nil))
	w.routes[documentURL] = func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, documentURL+"/moved", http.StatusFound)
	}
	a.redeem("x").want(503, "HTTP 302")
	same(t, w.hits[documentURL+"/moved"], 0)

	clear(w.hits)
	for _, id := range []string{
		"http://app.example/c", "https://app.example", "https://app.example/a/../c", "https://u@app.example/c", documentURL + "#f",
	} {
		a.redeem("x", "client_id", id).want(401, "invalid_client")
	}
	same(t, len(w.hits), 0)
}

func TestStrangersCannotCauseManyFetches(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, w := documentedApp(t, nil)
		for i := range 200 {
			a.redeem("x", "client_id", fmt.Sprint("https://victim.example/", i)).want(503)
		}
		same(t, len(w.hits), 20)
		a.do("GET", a.link(), "", "From", "198.51.100.7").want(200, "Documented")
	})
}

func TestDocumentOnLoopbackIsNeverDialed(t *testing.T) {
	var connections atomic.Int32
	inner := httptest.NewUnstartedServer(http.NotFoundHandler())
	inner.Config.ConnState = func(net.Conn, http.ConnState) { connections.Add(1) }
	inner.StartTLS()
	defer inner.Close()
	s := newSite(t)
	for _, host := range []string{"127.0.0.1", "localhost"} {
		a := &app{site: s, id: strings.Replace(inner.URL, "127.0.0.1", host, 1) + "/client.json", redirect: callback}
		a.browser().get(a.link()).want(503, "public internet")
	}
	same(t, connections.Load(), 0)
	has(t, s.log.String(), "is not a public address")
}

// The transport is the real one, but for its check of addresses and the roots that it trusts.
func TestDocumentOverARealConnection(t *testing.T) {
	publisher := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		more := object{
			"client_id": "https://" + r.Host + r.URL.Path, "token_endpoint_auth_method": "private_key_jwt",
			"jwks_uri": "https://" + r.Host + "/keys",
		}
		switch r.URL.Path {
		case "/keys":
			answer(w, 200, firstKey.set())
			return
		case "/large":
			more["padding"] = strings.Repeat("x", 1<<20)
		}
		w.Header().Set("Content-Encoding", "gzip")
		packed := gzip.NewWriter(w)
		_, _ = json.NewEncoder(packed).Encode(document(more)), packed.Close() // the client may stop reading
	}))
	publisher.EnableHTTP2 = true
	publisher.StartTLS()
	defer publisher.Close()
	roots := x509.NewCertPool()
	dialLoopback := func(c *oauthsrv.Config) {
		transport := fetch.PublicOnly()
		transport.DialContext, transport.TLSClientConfig = new(net.Dialer).DialContext, &tls.Config{RootCAs: roots.Clone()}
		c.DocumentTransport = transport
	}
	a := &app{site: newSite(t, dialLoopback), id: publisher.URL + "/client.json", redirect: callback}
	a.browser().get(a.link()).want(503, "could not be fetched")
	has(t, a.log.String(), "certificate")

	roots.AddCert(publisher.Certificate())
	a.reload(dialLoopback)
	got := a.redeem(a.code(), asserting(firstKey.sign(object{"iss": a.id, "sub": a.id, "aud": issuer}))...).tokens()
	same(t, a.accepts(got.access).Client, a.id)
	a.browser().get(a.link("client_id", publisher.URL+"/large")).want(503, "64 KiB")
}

func asserting(assertion string) []string {
	return []string{"client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer", "client_assertion", assertion}
}

func TestPrivateKeyJWT(t *testing.T) {
	for name, more := range map[string]object{
		"jwks_uri":  {"jwks_uri": "https://app.example/keys"},
		"inline":    {"jwks": firstKey.set()},
		"also none": {"jwks_uri": "https://app.example/keys", "token_endpoint_auth_methods_supported": []string{"none", "private_key_jwt"}},
	} {
		t.Run(name, func(t *testing.T) {
			more["token_endpoint_auth_method"] = "private_key_jwt"
			a, w := documentedApp(t, more)
			w.serve("https://app.example/keys", 200, firstKey.set())
			own := object{"iss": a.id, "sub": a.id, "aud": issuer + "/token"}
			used := firstKey.sign(own)
			got := a.redeem(a.code(), asserting(used)...).tokens()
			a.refresh(got.refresh, append(asserting(firstKey.sign(own, object{"aud": issuer})), "client_id", "")...).tokens()
			for _, bad := range []string{
				used, "junk", secondKey.sign(own), signer{"first", secondKey.key}.sign(own),
				firstKey.sign(own, object{"aud": "https://other.example/token"}),
				firstKey.sign(own, object{"iss": "other"}), firstKey.sign(own, object{"sub": "other"}),
				firstKey.sign(own, object{"exp": 1}),
				firstKey.sign(own, object{"exp": nil}), firstKey.sign(own, object{"exp": time.Now().Add(day).Unix()}),
			} {
				a.refresh(got.refresh, asserting(bad)...).want(401, "invalid_client")
			}
			same(t, a.refresh(got.refresh).Code, map[bool]int{true: 200, false: 401}[name == "also none"])
		})
	}
}
