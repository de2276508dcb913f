// Command oneera makes a stdio server of both protocol eras into a server of one.
//
//	oneera REVISION COMMAND...
package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
)

func main() {
	modern := os.Args[1] >= "2026"
	server := exec.Command(os.Args[2], os.Args[3:]...)
	server.Stdout, server.Stderr = os.Stdout, os.Stderr
	input, err := server.StdinPipe()
	if err != nil {
		log.Fatal(err)
	}
	go func() {
		defer input.Close()
		filter(input, modern)
	}()
	if err := server.Run(); err != nil {
		log.Fatal(err)
	}
}

func filter(server io.Writer, modern bool) {
	in := bufio.NewReader(os.Stdin)
	for {
		line, err := in.ReadBytes('\n')
		var m struct {
			ID     json.RawMessage
			Method string
		}
		if err != nil || json.Unmarshal(line, &m) != nil {
			return
		}
		if m.ID != nil && m.Method != "" && bytes.Contains(line, []byte("io.modelcontextprotocol/protocolVersion")) != modern {
			fmt.Printf(`{"jsonrpc":"2.0","id":%s,"error":{"code":-32601,"message":"not in this era"}}`+"\n", m.ID)
		} else if _, err := server.Write(line); err != nil {
			return
		}
	}
}
