// Command benchserver is the benchmark's backend on standard input and output.
package main

import (
	"log"
	"os"

	"github.com/caddy-reach/caddy-reach/tests/bench/backend"
)

func main() {
	if err := backend.New(10, 0, 1).ServeStdio(os.Stdin, os.Stdout); err != nil {
		log.Fatal(err)
	}
}
