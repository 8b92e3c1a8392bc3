package loop

import (
	"crypto/sha256"
	"fmt"
	"regexp"

	"ralph/internal/check"
	"ralph/internal/record"
)

// The paths, in the record, of the files that belong to a story.

func blockedPatchPath(id string) string { return "patches/" + fileName(id) + ".patch" }

func pendingPatchPath(id string) string { return record.CheckpointDir + fileName(id) + ".patch" }

func pendingTestPath(id, file string) string { return record.CheckpointDir + acceptancePath(id, file) }

func acceptancePath(id, file string) string { return "acceptance/" + fileName(id) + "/" + file }

func imagePath(id string, image check.Image) string {
	return "artifacts/" + fileName(id) + "-" + fileName(image.Name)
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
