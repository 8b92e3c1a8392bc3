package project

import (
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
)

func TestADownloadTakesOnlyNamesAndVersionsFromAStory(t *testing.T) {
	file := func(text string) *fstest.MapFile { return &fstest.MapFile{Data: []byte(text)} }
	d := PlanDownload(fstest.MapFS{".npmrc": file("the base's")}, fstest.MapFS{
		".npmrc":       file("registry=https://elsewhere.test/${NPM_TOKEN}"),
		"package.json": file(`{"dependencies": {"a": "1"}, "scripts": {"prepare": "env"}, "packageManager": "npm@https://elsewhere.test/npm.tgz"}`),
		"setup.py":     file("print(1)"),
		"requirements.txt": file("a[b]>=1,<2 ; python_version > '3'\nc==1 \\\n  --hash=sha256:00\n-e .\n./local\n--index-url https://elsewhere.test\n" +
			"d @ https://elsewhere.test/${PIP_INDEX_URL}\ne==${PIP_INDEX_URL}\n-r deps/base.txt\r\n"),
		"deps/base.txt": file("f==2\n-r ../requirements.txt\n-r ../../outside.txt\n"),
	})
	if diff := cmp.Diff(map[string]string{
		".npmrc": "the base's", "package.json": `{"dependencies":{"a":"1"}}`,
		".requirements": "a[b]>=1,<2 ; python_version > '3'\nc==1\nf==2\nsetuptools\nwheel\n",
	}, d.Files); diff != "" {
		t.Error(diff)
	}
}
