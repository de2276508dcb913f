package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// desk is the help desk's state.
type desk struct {
	mu        sync.Mutex
	tickets   map[int]ticket
	macros    map[int]macro
	lastMacro int
}

func newServer() *mcp.Server {
	d := &desk{
		tickets: map[int]ticket{
			1: {
				ID: 1, Subject: "Cannot reset my password", Status: "open",
				Messages: []string{"The reset link says that it has expired."},
			},
			2: {
				ID: 2, Subject: "Charged twice in March", Status: "pending",
				Messages: []string{"I see two payments of $49."},
			},
			3: {
				ID: 3, Subject: "Export to CSV", Status: "closed",
				Messages: []string{"Can I export my data?", "Yes, under Settings, Export."},
			},
		},
		macros: map[int]macro{
			1: {
				ID: 1, Title: "New reset link", Live: true,
				Text: "We have sent you a new link. It works for one hour.",
			},
		},
		lastMacro: 1,
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "helpdesk", Version: "1.0.0"}, nil)
	d.addTicketTools(toolGroup{server, &d.mu, "tickets"})
	d.addMacroTools(toolGroup{server, &d.mu, "macros"})
	return server
}

type toolGroup struct {
	server *mcp.Server
	lock   sync.Locker
	name   string
}

// addTool states a tool's level twice: in the annotations that every client
// knows, and in _meta, which can also say stage and activate.
func addTool[In, Out any](group toolGroup, level, name, description string, run func(In) (Out, error)) {
	mcp.AddTool(group.server, &mcp.Tool{
		Name:        name,
		Description: description,
		Meta:        mcp.Meta{"reach/level": level, "reach/group": group.name},
		Annotations: &mcp.ToolAnnotations{
			ReadOnlyHint:    level == "read",
			DestructiveHint: new(level == "delete" || level == "activate"),
		},
	}, func(_ context.Context, _ *mcp.CallToolRequest, in In) (*mcp.CallToolResult, Out, error) {
		group.lock.Lock()
		defer group.lock.Unlock()
		out, err := run(in)
		return nil, out, err
	})
}

type byID struct {
	ID int `json:"id"`
}

// edit stores the result of change, unless it fails.
func edit[T any](items map[int]T, id int, change func(*T) error) (T, error) {
	item, err := find(items, id)
	if err == nil {
		err = change(&item)
	}
	if err == nil {
		items[id] = item
	}
	return item, err
}

func find[T any](items map[int]T, id int) (T, error) {
	item, ok := items[id]
	if !ok {
		return item, fmt.Errorf("nothing has the id %d; the ids are %v", id, slices.Sorted(maps.Keys(items)))
	}
	return item, nil
}

func remove[T any](items map[int]T, id int) (T, error) {
	defer delete(items, id)
	return find(items, id)
}

func inOrder[T any](items map[int]T) []T {
	list := make([]T, 0, len(items))
	for _, id := range slices.Sorted(maps.Keys(items)) {
		list = append(list, items[id])
	}
	return list
}
