package refresh

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/caddy-reach/caddy-reach/internal/openapi/artifact"
	"github.com/caddy-reach/caddy-reach/internal/openapi/build"
	"github.com/caddy-reach/caddy-reach/internal/openapi/document"
	"github.com/caddy-reach/caddy-reach/internal/upstream/httpclient"
	"github.com/caddy-reach/caddy-reach/retrypolicy"
)

// hurriedDownload is how long a start waits for a document that it can do without.
const hurriedDownload = 3 * time.Second

// Source is a document in a file or at a URL, or a built folder.
type Source struct {
	// One of Path, which is absolute, and URL is set.
	Path string
	URL  *url.URL
	// Header goes with the download.
	Header        http.Header
	OutputSchemas bool
	// Progress is called as operations are built. Optional.
	Progress func(done, total int)

	// hurried has the download made in one attempt, of at most hurriedDownload.
	hurried bool
}

// ParseSource reads a path or a URL.
func ParseSource(text string) (s Source, err error) {
	if !strings.Contains(text, "://") {
		s.Path, err = filepath.Abs(text)
		return s, err
	}
	s.URL, err = url.Parse(text)
	if err != nil || s.URL.Host == "" || (s.URL.Scheme != "http" && s.URL.Scheme != "https") {
		return s, errors.New("the document must be a file, a built folder, or an http or https URL")
	}
	return s, nil
}

// String leaves out the parts of a URL that may hold a secret.
func (s Source) String() string {
	if s.URL == nil {
		return s.Path
	}
	return (&url.URL{Scheme: s.URL.Scheme, Host: s.URL.Host, Path: s.URL.Path}).String()
}

// Load returns the source's artifacts. It returns known, which may be nil, if they have not changed.
func (s Source) Load(ctx context.Context, known *artifact.Build) (*artifact.Build, error) {
	files, err := s.files(ctx, known)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s, err)
	}
	if known != nil && files.Equal(known.Files) {
		return known, nil
	}
	opened, err := artifact.Open(files)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s, err)
	}
	return opened, nil
}

func (s Source) isFolder() bool {
	info, err := os.Stat(s.Path)
	return err == nil && info.IsDir()
}

func (s Source) files(ctx context.Context, known *artifact.Build) (_ *artifact.Files, err error) {
	opts := build.Options{File: s.Path, OutputSchemas: s.OutputSchemas, Progress: s.Progress}
	var data []byte
	switch {
	case s.URL != nil:
		opts.URL = s.String()
		data, err = s.download(ctx)
	case s.isFolder():
		return artifact.ReadDir(s.Path)
	default:
		data, err = readFile(s.Path)
	}
	if err != nil {
		return nil, err
	}
	if known != nil && known.Source.Digest == document.Digest(data) {
		return known.Files, nil
	}
	return buildInChild(ctx, data, opts)
}

func readFile(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	return document.ReadAll(f, info.Size())
}

func (s Source) download(ctx context.Context) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, s.URL.String(), nil)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	req.Header.Set("Accept", "application/json, application/yaml;q=0.9, */*;q=0.1")
	req.Header.Set("User-Agent", "caddy-reach")
	for name := range s.Header {
		req.Header.Set(name, s.Header.Get(name))
	}

	transport := httpclient.NewTransport(s.URL)
	transport.DisableCompression = false
	defer transport.CloseIdleConnections()
	client := http.Client{Transport: retrypolicy.Transport{Base: transport}, CheckRedirect: s.checkRedirect}
	if s.hurried {
		client.Transport = transport
		client.Timeout = hurriedDownload
	}
	resp, err := client.Do(req)
	if err != nil {
		return nil, fmt.Errorf("the download failed: %w", errors.Unwrap(err)) // the outer error quotes the whole URL
	}
	defer resp.Body.Close()

	status := resp.StatusCode
	switch status {
	case http.StatusOK:
		return document.ReadAll(resp.Body, resp.ContentLength)
	case http.StatusUnauthorized, http.StatusForbidden:
		return nil, fmt.Errorf("the download was refused with HTTP %d. "+
			"The upstream's headers go with it only if base_url names the same host", status)
	default:
		return nil, fmt.Errorf("the download was answered with HTTP %d %s", status, http.StatusText(status))
	}
}

func (s Source) checkRedirect(next *http.Request, via []*http.Request) error {
	downgrade := s.URL.Scheme == "https" && next.URL.Scheme != "https"
	if downgrade || len(via) > 5 {
		return errors.New("it redirects to plain http, or too often")
	}
	return nil
}
