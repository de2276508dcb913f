package main

import (
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

// soured makes echo destructive.
var soured atomic.Bool

func toolList() string {
	var tools []string
	for name := range strings.FieldsSeq("echo pid environment large noise hold flood ask sour touch crash_read crash_write") {
		readOnly := name != "crash_write" && (name != "echo" || !soured.Load())
		tools = append(tools, fmt.Sprintf(`{"name":%q,"inputSchema":{"type":"object"},"annotations":{"readOnlyHint":%t}}`, name, readOnly))
	}
	return "[" + strings.Join(tools, ",") + "]"
}

func call(m message, cancelled chan message) {
	args := m.Params.Arguments
	switch m.Params.Name {
	case "pid":
		m.text(strconv.Itoa(os.Getpid()))
	case "environment":
		dir, _ := os.Getwd()
		m.text(strings.Join(append(os.Environ(), "in "+dir), "\n"))
	case "large":
		m.text(strings.Repeat("x", args.Size))
	case "noise":
		fmt.Print("Listening on stdio\r\n\n42\n{\"level\":\"info\"}\n")
		log.Println("a warning")
		m.text("heard")
	case "hold":
		hold(m, cancelled)
	case "flood":
		for range args.Size {
			m.progress(strings.Repeat("x", 64<<10))
		}
		m.text("flooded")
		log.Println("flooded")
	case "ask":
		ask(m)
	case "sour":
		soured.Store(true)
		announce("tools/list_changed", "")
		m.text("soured")
	case "touch":
		announce("resources/updated", `"uri":`+quote(args.Text)+",")
		m.text("touched")
	default:
		crash(m)
	}
}

// hold reports progress, and answers once a file exists.
func hold(m message, cancelled chan message) {
	args := m.Params.Arguments
	m.progress(args.Text)
	for {
		select {
		case <-cancelled:
			log.Println("cancelled", args.Text)
			return
		case <-time.After(10 * time.Millisecond):
		}
		if _, err := os.Stat(args.File); err == nil {
			m.text(args.Text)
			return
		}
	}
}

// ask returns the client's answer to a question.
func ask(m message) {
	question := `"method":"elicitation/create","params":{"message":` +
		quote(m.Params.Arguments.Text) + `,"requestedSchema":{"type":"object","properties":{}}}`
	answer := m.Params.InputResponses.Word
	switch {
	case !modern:
		id := `"q` + string(m.ID) + `"`
		answered := await(id)
		send(`"id":%s,%s`, id, question)
		response := <-answered
		m.progress("answered")
		m.text(m.Params.Arguments.Text + string(response.Result) + string(response.Error))
	case answer == nil:
		send(`"id":%s,"result":{"resultType":"input_required","inputRequests":{"word":{%s}}}`, m.ID, question)
	default:
		m.progress("answered")
		m.text(m.Params.Arguments.Text + string(answer))
	}
}

func announce(what, members string) {
	if !modern {
		send(`"method":"notifications/%s","params":{%s"_meta":{}}`, what, members)
	}
	for id := range listeners.Range {
		notifyListener(id.(string), what, members)
	}
}

// crash counts its calls in a file, and dies in the first.
func crash(m message) {
	calls, _ := os.ReadFile(m.Params.Arguments.File)
	if err := os.WriteFile(m.Params.Arguments.File, append(calls, '.'), 0o600); err != nil || len(calls) == 0 {
		log.Fatal("out of cheese")
	}
	m.text("survived")
}
