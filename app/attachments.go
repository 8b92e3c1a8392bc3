package app

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
)

var (
	// uploadPath matches where GitHub's own site keeps what people attach.
	uploadPath = regexp.MustCompile(`^/(user-attachments/(assets|files)|storage/user/\d+/files|[\w.-]+/[\w.-]+/(assets|files)/\d+)/[^/]`)
	imageHost  = regexp.MustCompile(`^(private-)?user-images\.githubusercontent\.com$`)
	// storageHost matches where github.com sends a download on to.
	storageHost = regexp.MustCompile(`^([\w-]+\.githubusercontent\.com|github-production-(user-asset-6210df|repository-file-5c1aeb)\.s3\.amazonaws\.com)$`)
)

// ErrTooLarge means that an attachment is past its limit.
var ErrTooLarge = errors.New("it is too large")

// Attachments downloads the files that people attach to a repository's issues, from GitHub's own hosts only.
type Attachments struct {
	repo *Repo
	site *url.URL
}

// Attachments returns the downloader for a repository.
func (r *Repo) Attachments(info Info) Attachments {
	site, err := url.Parse(info.HTMLURL)
	if err != nil {
		site = &url.URL{}
	}
	return Attachments{r, site}
}

// Has reports whether an address is that of an attachment.
func (a Attachments) Has(address *url.URL) bool {
	return a.onSite(address) && uploadPath.MatchString(address.Path) && !strings.Contains(address.Path, "..") ||
		address.Scheme == "https" && imageHost.MatchString(address.Host) && a.site.Host == "github.com"
}

func (a Attachments) onSite(address *url.URL) bool {
	return address.Scheme == a.site.Scheme && address.User == nil && (address.Host == a.site.Host || address.Host == "media."+a.site.Host)
}

// Get returns an attachment of up to limit bytes. Only the repository's own site is shown the token. The error holds no address.
func (a Attachments) Get(ctx context.Context, address *url.URL, limit int64) ([]byte, error) {
	const maxRedirects = 3
	ctx, cancel := context.WithTimeout(ctx, logTimeouts*a.repo.app.server.timeout)
	defer cancel()
	token, err := a.repo.GitToken(ctx)
	if err != nil || !a.Has(address) {
		return nil, errors.Join(errors.New("it cannot be asked for"), err)
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, errors.New("its address is not valid")
	}
	if a.onSite(address) {
		req.Header.Set("Authorization", "Bearer "+token.Value)
	}
	client := &http.Client{Transport: a.repo.app.server.transport, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		next.Header.Del("Authorization")
		// The site sends whoever may not see a file to its page for signing in.
		toFile := a.onSite(next.URL) && !strings.HasPrefix(next.URL.Path, "/login") || next.URL.Scheme == "https" && storageHost.MatchString(next.URL.Host)
		if len(via) > maxRedirects || !toFile {
			return http.ErrUseLastResponse
		}
		return nil
	}}
	resp, err := client.Do(req)
	if err != nil {
		return nil, errors.New("GitHub did not answer")
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("GitHub answered with the status %d", resp.StatusCode)
	}
	data, err := io.ReadAll(io.LimitReader(resp.Body, limit+1))
	switch {
	case err != nil:
		return nil, errors.New("the download broke off")
	case int64(len(data)) > limit:
		return nil, ErrTooLarge
	}
	return data, nil
}
