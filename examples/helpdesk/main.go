// Helpdesk is a small MCP server to try the gate on. It keeps tickets and
// macros in memory, and has tools at all five levels.
//
//	helpdesk                          # Streamable HTTP at http://127.0.0.1:3000/mcp
//	helpdesk -listen 127.0.0.1:4000
//	helpdesk -stdio
//
// It has no sign-in and no limits of its own: those are the gate's work.
package main

import (
	"context"
	"flag"
	"log"
	"net"
	"net/http"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func main() {
	listen := flag.String("listen", "127.0.0.1:3000", "the `address` to serve Streamable HTTP on")
	stdio := flag.Bool("stdio", false, "serve on standard input and output instead")
	flag.Parse()
	log.SetFlags(0)
	log.SetPrefix("helpdesk: ")

	if err := serve(newServer(), *listen, *stdio); err != nil {
		log.Fatal(err)
	}
}

func serve(server *mcp.Server, address string, stdio bool) error {
	if stdio {
		return server.Run(context.Background(), &mcp.StdioTransport{})
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	log.Printf("serving http://%s/mcp", listener.Addr())
	return (&http.Server{Handler: bothEras(server), ReadHeaderTimeout: 10 * time.Second}).Serve(listener)
}

// bothEras serves 2026-07-28 and the revisions with sessions at /mcp. One of
// the SDK's handlers does only one or the other.
func bothEras(server *mcp.Server) http.Handler {
	get := func(*http.Request) *mcp.Server { return server }
	stateless := mcp.NewStreamableHTTPHandler(get, &mcp.StreamableHTTPOptions{Stateless: true})
	sessions := mcp.NewStreamableHTTPHandler(get, &mcp.StreamableHTTPOptions{SessionTimeout: time.Hour})

	mux := http.NewServeMux()
	mux.HandleFunc("/mcp", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Mcp-Protocol-Version") >= "2026-07-28" {
			stateless.ServeHTTP(w, r)
		} else {
			sessions.ServeHTTP(w, r)
		}
	})
	return mux
}
