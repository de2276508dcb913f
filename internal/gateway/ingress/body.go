package ingress

import (
	"errors"
	"io"
	"mime"
	"net/http"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/caddy-reach/caddy-reach/internal/protocol/wire"
	"github.com/caddy-reach/caddy-reach/internal/upstream"
)

// readMessage reads and parses the body of a POST.
func (e *Endpoint) readMessage(req *upstream.Request, w http.ResponseWriter, r *http.Request) *wire.Error {
	if !isJSON(r.Header["Content-Type"]) {
		return reject(http.StatusUnsupportedMediaType, "Content-Type must be application/json, in UTF-8.")
	}
	if slices.ContainsFunc(r.Header["Content-Encoding"], isCompression) {
		return reject(http.StatusUnsupportedMediaType,
			"A compressed body is not accepted: send it with no Content-Encoding.")
	}

	body, err := readBody(w, r, e.MaxBody)
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		if r.ProtoMajor == 1 {
			w.Header().Set("Connection", "close") // else net/http reads on before it answers
		}
		limit := humanize.IBytes(uint64(max(tooLarge.Limit, 0)))
		return reject(http.StatusRequestEntityTooLarge, "The request body is over the limit of "+limit+" (max_body).")
	}
	if err != nil {
		return reject(http.StatusBadRequest, "The request body did not arrive whole.")
	}

	m, refusal := wire.Parse(body)
	req.Message = m // a refusal needs its id too
	if refusal != nil {
		return refusal
	}
	if m.Method == wire.Initialize && m.Version == "" && req.Modern() {
		req.Version = "" // its body says which era it is of
	}
	req.Elicits = e.Confirms && req.Modern() && wire.Elicits(m.Capabilities)
	req.HasParamHeaders = req.Modern()
	return wire.CheckHeaders(r.Header, m)
}

func isCompression(encoding string) bool { return !strings.EqualFold(encoding, "identity") }

func isJSON(contentType []string) bool {
	if len(contentType) != 1 {
		return false
	}
	if contentType[0] == "application/json" {
		return true
	}
	mediaType, params, err := mime.ParseMediaType(contentType[0])
	charset := strings.ToLower(params["charset"])
	return err == nil && mediaType == "application/json" && (charset == "" || charset == "utf-8" || charset == "utf8")
}

// trustedLength is the most that is allocated on the word of Content-Length.
const trustedLength = 1 << 20

func readBody(w http.ResponseWriter, r *http.Request, limit int64) ([]byte, error) {
	length := r.ContentLength
	if length > limit {
		return nil, &http.MaxBytesError{Limit: limit}
	}
	if length <= 0 || length > trustedLength {
		return io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
	}
	body := make([]byte, length)
	_, err := io.ReadFull(r.Body, body)
	return body, err
}
