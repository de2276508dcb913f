package page

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"
)

const (
	// MaxBody is the limit on a form, and on any OAuth request.
	MaxBody = 64 << 10
	// bodyTimeout keeps a stranger from holding memory by sending slowly.
	bodyTimeout = 15 * time.Second
)

// ErrTooLarge means that a body is past MaxBody.
var ErrTooLarge = fmt.Errorf("the request body is larger than the limit of %d KiB", MaxBody>>10)

// ReadBody reads a small request body within limits of size and time.
func ReadBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	if r.ContentLength > MaxBody {
		return nil, tooLarge(w, r)
	}
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(bodyTimeout)) // a writer with no connection has no deadline
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, MaxBody))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, tooLarge(w, r)
	} else if err != nil {
		return nil, fmt.Errorf("the request body did not arrive whole within %s", bodyTimeout)
	}
	_ = control.SetReadDeadline(time.Time{})
	return body, nil
}

func tooLarge(w http.ResponseWriter, r *http.Request) error {
	if r.ProtoMajor == 1 {
		w.Header().Set("Connection", "close") // else net/http reads on before it answers
	}
	return ErrTooLarge
}

// Accept vets a request for a page. It lets GET and HEAD through, and a POST
// that does not come from another site, whose form it reads into r.PostForm.
// It answers anything else, and returns false. It may be called twice.
func (s *Site) Accept(w http.ResponseWriter, r *http.Request) bool {
	if r.Method == http.MethodGet || r.Method == http.MethodHead {
		return true
	}
	problem := Problem{Status: http.StatusBadRequest, Title: "This form could not be read", Advice: "Go back, reload the page and try again."}
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", "GET, HEAD, POST")
		problem.Status, problem.Cause = http.StatusMethodNotAllowed, errors.New("pages take GET and POST only")
	} else if problem.Cause = s.crossSite.Check(r); problem.Cause != nil {
		problem.Status, problem.Title = http.StatusForbidden, "This form came from another site"
		problem.Advice = "Nothing was changed. To go on, open the page at " + s.Host + " yourself."
	} else if r.PostForm == nil {
		var body []byte
		body, problem.Cause = ReadBody(w, r)
		if problem.Cause == nil {
			r.PostForm, problem.Cause = url.ParseQuery(string(body))
		} else if errors.Is(problem.Cause, ErrTooLarge) {
			problem.Status, problem.Detail = http.StatusRequestEntityTooLarge, ErrTooLarge.Error()
		}
	}
	if problem.Cause != nil {
		s.Fail(w, problem)
	}
	return problem.Cause == nil
}
