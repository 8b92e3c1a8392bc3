package check

import (
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"ralph/internal/check/runner"
)

const (
	maxImages      = 10
	maxImageSize   = 2 << 20
	maxImageSearch = 1000
)

// Image is a picture, such as a screenshot, that a gate saved.
type Image struct {
	// File is where it is on disk, Name its path among the gates' artifacts, and Object its stored content.
	File, Name, Object string
}

// collectImages stores the images that the gates saved. Whatever else they left, links included, is passed over.
func (j *Job) collectImages() ([]Image, error) {
	root, err := os.OpenRoot(j.Runner.Site.Temp)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	var images []Image
	seen := 0
	err = fs.WalkDir(root.FS(), runner.ArtifactDir, func(name string, d fs.DirEntry, err error) error {
		if seen++; seen > maxImageSearch || len(images) == maxImages {
			return fs.SkipAll
		}
		if err != nil || !d.Type().IsRegular() {
			return nil
		}
		data := readImage(root, name)
		if data == nil || j.Redactor.Contains(data) || j.Redactor.Contains([]byte(name)) {
			return nil
		}
		object, err := j.Repo.WriteBlob(data)
		images = append(images, Image{
			File: filepath.Join(j.Runner.Site.Temp, name), Name: strings.TrimPrefix(name, runner.ArtifactDir+"/"), Object: object,
		})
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
