package oauthsrv

import (
	"embed"

	"github.com/caddy-reach/caddy-reach/internal/platform/page"
)

//go:embed pages/*.html
var pages embed.FS

func loadPage[T any](name string) *page.Template[T] {
	source, err := pages.ReadFile("pages/" + name + ".html")
	if err != nil {
		panic(err)
	}
	return page.New[T](string(source), "")
}
