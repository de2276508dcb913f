// Bookshelf is a small HTTP API to try `upstream openapi` on. It keeps books in
// memory, and serves its own OpenAPI document.
//
//	bookshelf                          # http://127.0.0.1:3001/openapi.yaml
//	bookshelf -listen 127.0.0.1:4000
//
// It knows nothing of MCP, and has no sign-in or limits: those are the gate's work.
package main

import (
	_ "embed"
	"encoding/json"
	"flag"
	"log"
	"net"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"
)

//go:embed openapi.yaml
var document []byte

type book struct {
	ID     int    `json:"id"`
	Title  string `json:"title"`
	Author string `json:"author"`
	Read   bool   `json:"read"`
}

type shelf struct {
	mu     sync.Mutex
	books  []book
	lastID int
}

func main() {
	listen := flag.String("listen", "127.0.0.1:3001", "the `address` to serve on")
	flag.Parse()
	log.SetFlags(0)
	log.SetPrefix("bookshelf: ")

	s := &shelf{
		lastID: 2,
		books: []book{
			{ID: 1, Title: "Middlemarch", Author: "George Eliot", Read: true},
			{ID: 2, Title: "Persuasion", Author: "Jane Austen"},
		},
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /openapi.yaml", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(document) })
	mux.Handle("GET /v1/books", s.handle(s.list))
	mux.Handle("POST /v1/books", s.handle(s.create))
	mux.Handle("/v1/books/{id}", s.handle(s.one))

	listener, err := net.Listen("tcp", *listen)
	if err != nil {
		log.Fatal(err)
	}
	log.Printf("serving http://%s/openapi.yaml", listener.Addr())
	log.Fatal((&http.Server{Handler: mux, ReadTimeout: 10 * time.Second}).Serve(listener))
}

func (s *shelf) handle(answer func(*http.Request) (status int, body any)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		status, body := answer(r)
		s.mu.Unlock()
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		if body != nil {
			_ = json.NewEncoder(w).Encode(body)
		}
	}
}

func problem(status int, text string) (int, any) { return status, map[string]string{"error": text} }

func (s *shelf) list(r *http.Request) (int, any) {
	author := r.URL.Query().Get("author")
	books := []book{}
	for _, b := range s.books {
		if author == "" || b.Author == author {
			books = append(books, b)
		}
	}
	return http.StatusOK, map[string][]book{"books": books}
}

func (s *shelf) create(r *http.Request) (int, any) {
	var b book
	if json.NewDecoder(r.Body).Decode(&b) != nil || b.Title == "" {
		return problem(http.StatusBadRequest, "a book needs a title")
	}
	s.lastID++
	b.ID = s.lastID
	s.books = append(s.books, b)
	return http.StatusCreated, b
}

func (s *shelf) one(r *http.Request) (int, any) {
	i := slices.IndexFunc(s.books, func(b book) bool { return strconv.Itoa(b.ID) == r.PathValue("id") })
	if i < 0 {
		return problem(http.StatusNotFound, "no such book")
	}
	switch r.Method {
	case http.MethodGet:
	case http.MethodPatch:
		b := s.books[i]
		if json.NewDecoder(r.Body).Decode(&b) != nil || b.ID != s.books[i].ID {
			return problem(http.StatusBadRequest, "only the title, author and read can change")
		}
		s.books[i] = b
	case http.MethodDelete:
		s.books = slices.Delete(s.books, i, i+1)
		return http.StatusNoContent, nil
	default:
		return problem(http.StatusMethodNotAllowed, "a book takes GET, PATCH and DELETE")
	}
	return http.StatusOK, s.books[i]
}
