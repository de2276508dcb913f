// Command flakyserver runs the server of package flaky, over HTTP if it is given
// an address, else over stdio.
//
//	flakyserver REVISION LEDGER [ADDRESS]
package main

import (
	"log"
	"net/http"
	"os"
	"time"

	"github.com/caddy-reach/caddy-reach/tests/faults/flaky"
)

func main() {
	server, err := flaky.New(os.Args[1], os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	if len(os.Args) > 3 {
		// It soon closes idle connections, as Node does, and a request may meet that.
		log.Fatal((&http.Server{
			Addr:              os.Args[3],
			Handler:           server,
			IdleTimeout:       time.Second,
			ReadHeaderTimeout: time.Second,
		}).ListenAndServe())
	}
	server.ServeStdio()
}
