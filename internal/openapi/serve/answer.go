package serve

import (
	"bytes"
	"mime"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/htmlindex"

	"github.com/caddy-reach/caddy-reach/internal/openapi/artifact"
)

// answer is the body of a response, fit to show.
type answer struct {
	mediaType string
	data      []byte
	form      string
}

// The forms of an answer, as a result's _meta has them.
const (
	formJSON   = "json"
	formText   = "text"
	formBinary = "binary"
	formEmpty  = "empty"

	metaStatus = "reach/status"
	metaForm   = "reach/body"
)

func (x *exchange) read(resp *http.Response, body []byte) answer {
	mediaType, params, _ := mime.ParseMediaType(resp.Header.Get("Content-Type"))
	// Java's servers name a charset for images and archives too.
	if charset, err := htmlindex.Get(params["charset"]); err == nil && artifact.IsText(mediaType) && !strings.EqualFold(params["charset"], "utf-8") {
		body, _ = charset.NewDecoder().Bytes(body) // what cannot be decoded comes out as U+FFFD
	}
	a := answer{mediaType, body, formText}
	if trimmed := bytes.TrimPrefix(body, []byte("\ufeff")); artifact.IsJSON(mediaType) || startsJSON(trimmed) && x.mayBeJSON(mediaType) {
		compact, err := jsontext.AppendFormat(nil, trimmed, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
		if err == nil {
			a.data, a.form = compact, formJSON
		}
	}
	if a.form == formJSON {
		a.data = x.secrets.hideJSON(a.data)
		return a
	}
	a.data = x.secrets.hide(a.data)
	switch {
	case len(a.data) == 0:
		a.form = formEmpty
	case strings.HasPrefix(mediaType, "text/"), artifact.IsJSON(mediaType):
	case !utf8.Valid(a.data), bytes.IndexByte(a.data, 0) >= 0, isShownImage(mediaType), mediaType == "application/pdf":
		a.form = formBinary
	}
	return a
}

// mayBeJSON allows for the types that servers give when their code sets none. What
// a read returns as text stays as it is, unless the document promises JSON.
func (x *exchange) mayBeJSON(mediaType string) bool {
	return mediaType == "" || (mediaType == "text/plain" || mediaType == "text/html") && (!x.reads() || artifact.IsJSON(x.Accept))
}

func startsJSON(data []byte) bool { return len(data) > 0 && (data[0] == '{' || data[0] == '[') }

// isShownImage reports whether model APIs take an image of this type. Any other would fail the whole conversation.
func isShownImage(mediaType string) bool {
	return slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, mediaType)
}
