package loop

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"ralph/internal/check/runner"
	"ralph/internal/proc"
)

const (
	maxImages      = 10
	maxImageSize   = 2 << 20
	maxImageSearch = 1000
)

type image struct {
	// file is on disk; path is in the record.
	file, path, object string
}

// collectImages stores the images that the gates saved. Whatever else they left, links included, is passed over.
func (l *loop) collectImages(ctx context.Context, site proc.Site, story string) ([]image, error) {
	root, err := os.OpenRoot(site.Temp)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	var images []image
	seen := 0
	err = fs.WalkDir(root.FS(), runner.ArtifactDir, func(name string, d fs.DirEntry, err error) error {
		if seen++; seen > maxImageSearch || len(images) == maxImages {
			return fs.SkipAll
		}
		if err != nil || !d.Type().IsRegular() {
			return nil
		}
		data := readImage(root, name)
		if data == nil || l.Redactor.Contains(data) || l.Redactor.Contains([]byte(name)) {
			return nil
		}
		object, err := l.Repo.WriteBlob(data)
		path := "artifacts/" + fileName(story) + "-" + fileName(strings.TrimPrefix(name, runner.ArtifactDir+"/"))
		images = append(images, image{file: filepath.Join(site.Temp, name), path: path, object: object})
		return err
	})
	return images, err
}

func readImage(root *os.Root, name string) []byte {
	if info, err := root.Lstat(name); err != nil || info.Size() > maxImageSize {
		return nil
	}
	data, err := root.ReadFile(name)
	if err != nil || !strings.HasPrefix(http.DetectContentType(data), "image/") {
		return nil
	}
	return data
}

var unsafeInName = regexp.MustCompile(`[^A-Za-z0-9._-]+`)

// fileName turns any text into a name that is safe in a tree and a link, and that differs for different texts.
func fileName(text string) string {
	name := unsafeInName.ReplaceAllString(text, "_")
	if name == text && len(name) <= 100 {
		return name
	}
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x-%s", sum[:4], name[max(0, len(name)-100):])
}
