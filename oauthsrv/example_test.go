package oauthsrv_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"

	"github.com/caddy-reach/caddy-reach/oauthsrv"
	"github.com/caddy-reach/caddy-reach/policy"
)

// Put sign-in in front of a handler at /mcp.
func Example() {
	ctx := context.Background()
	dir := must(os.MkdirTemp("", "oauthsrv"))
	defer os.RemoveAll(dir)
	store := must(oauthsrv.OpenStore(ctx, oauthsrv.StoreConfig{DSN: filepath.Join(dir, "store.db")}))
	defer store.Close()
	server := must(oauthsrv.New(ctx, oauthsrv.Config{
		Issuer:          "https://mcp.example.com",
		Store:           store,
		Resources:       []oauthsrv.Resource{{Path: "/mcp"}},
		OwnerPassphrase: "read this from a secret store",
	}))
	defer server.Close()

	site := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if server.Handles(r.URL.Path) {
			server.ServeHTTP(w, r)
			return
		}
		token, sent := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
		caller, err := server.Authenticate(r.Context(), token, "/mcp")
		switch {
		case err == nil:
			fmt.Fprintln(w, caller.ID, "may", caller.Token)
		case errors.Is(err, oauthsrv.ErrUnavailable):
			w.WriteHeader(http.StatusServiceUnavailable)
		default:
			if !sent {
				err = nil
			}
			w.Header().Set("WWW-Authenticate", server.Challenge("/mcp", err))
			w.WriteHeader(http.StatusUnauthorized)
		}
	})

	// A client with no token is told where to begin.
	request, reply := httptest.NewRequest("POST", "/mcp", nil), httptest.NewRecorder()
	site(reply, request)
	fmt.Println(reply.Code, reply.Header().Get("WWW-Authenticate"))

	// A client with no browser takes an API key.
	key := must(store.CreateKey(ctx, server.Issuer(), oauthsrv.APIKey{Name: "ci", Endpoint: "/mcp", Ceiling: policy.CeilingStage}))
	request.Header.Set("Authorization", "Bearer "+key)
	reply = httptest.NewRecorder()
	site(reply, request)
	fmt.Print(reply.Code, " ", reply.Body)

	// Output:
	// 401 Bearer resource_metadata="https://mcp.example.com/.well-known/oauth-protected-resource/mcp", scope="mcp:read mcp:stage mcp:write mcp:delete"
	// 200 key:ci may stage
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Panic(err)
	}
	return value
}
