package fakehub

import (
	"cmp"
	"encoding/base64"
	"net/http"
	"slices"
	"strings"
)

const maxBlob = 40 << 20

func onGit(handle handler) handler {
	return func(c *call) (any, error) {
		if err := c.repo.materialise(); err != nil {
			return nil, err
		}
		if len(c.repo.refs) == 0 {
			return nil, refuse(http.StatusConflict, "Git Repository is empty.")
		}
		return handle(c)
	}
}

type objectJSON struct {
	SHA string `json:"sha"`
	URL string `json:"url"`
}

func (r *Repo) objectJSON(kind, sha string) objectJSON {
	return objectJSON{sha, r.apiURL() + "/git/" + kind + "s/" + sha}
}

func (r *Repo) writeBlob(content string) (string, error) {
	if len(content) > maxBlob {
		return "", unprocessable("Sorry, your input was too large to process.")
	}
	return r.git(content, "hash-object", "-w", "--stdin")
}

// getContent serves a file of a branch's root.
func getContent(c *call) (any, error) {
	name, branch := c.vars["path"], cmp.Or(c.query("ref"), c.repo.defaultBranch)
	commit, known := c.repo.refs["refs/heads/"+branch]
	if !known {
		return nil, errNotFound
	}
	sha, err := c.repo.rawGit("", "rev-parse", commit+":"+name)
	if sha = strings.TrimSpace(sha); err != nil {
		return nil, errNotFound
	}
	content, err := c.repo.rawGit("", "cat-file", "blob", sha)
	self, blob, page := c.repo.apiURL()+"/contents/"+name, c.repo.objectJSON("blob", sha).URL, c.repo.htmlURL()+"/blob/"+commit+"/"+name
	return map[string]any{
		"type": "file", "encoding": "base64", "content": base64.StdEncoding.EncodeToString([]byte(content)), "size": len(content),
		"name": name, "path": name, "sha": sha, "url": self, "git_url": blob, "html_url": page, "download_url": nil,
		"_links": map[string]string{"self": self, "git": blob, "html": page},
	}, err
}

func createBlob(c *call) (any, error) {
	var in struct {
		Content  *string
		Encoding string
	}
	if err := c.decode(&in); err != nil {
		return nil, err
	}
	if in.Content == nil {
		return nil, missing("content")
	}
	content := *in.Content
	switch in.Encoding {
	case "", "utf-8":
	case "base64":
		decoded, err := base64.StdEncoding.DecodeString(content)
		if err != nil {
			return nil, invalid("Blob", "content", "")
		}
		content = string(decoded)
	default:
		return nil, invalid("Blob", "encoding", "")
	}
	sha, err := c.repo.writeBlob(content)
	return c.repo.objectJSON("blob", sha), err
}

type commitJSON struct {
	objectJSON
	Message      string       `json:"message"`
	Author       Identity     `json:"author"`
	Committer    Identity     `json:"committer"`
	Tree         objectJSON   `json:"tree"`
	Parents      []objectJSON `json:"parents"`
	Verification struct {
		Verified  bool    `json:"verified"`
		Reason    string  `json:"reason"`
		Signature *string `json:"signature"`
		Payload   *string `json:"payload"`
	} `json:"verification"`
}

func (r *Repo) commitJSON(c Commit) commitJSON {
	out := commitJSON{
		objectJSON: r.objectJSON("commit", c.SHA), Message: strings.TrimRight(c.Message, "\n"),
		Author: c.Author, Committer: c.Committer, Tree: r.objectJSON("tree", c.Tree),
		Parents: mapped(c.Parents, func(sha string) objectJSON { return r.objectJSON("commit", sha) }),
	}
	v := &out.Verification
	v.Verified, v.Reason, v.Signature, v.Payload = c.Verified, "unsigned", orNull(c.signature), orNull(c.payload)
	if c.Verified {
		v.Reason = "valid"
	} else if c.signature != "" {
		v.Reason = "unknown_key"
	}
	return out
}

func createCommit(c *call) (any, error) {
	var in struct {
		Message, Tree, Signature string
		Parents                  []string
		Author, Committer        *Identity
	}
	if err := c.decode(&in); err != nil {
		return nil, err
	}
	r := c.repo
	switch {
	case in.Message == "":
		return nil, missing("message")
	case !r.hasObject(in.Tree, "tree"):
		return nil, unprocessable("Tree SHA does not exist")
	case slices.ContainsFunc(in.Parents, func(sha string) bool { return !r.hasObject(sha, "commit") }):
		return nil, unprocessable("Parent SHA does not exist or is not a commit object")
	}
	commit := Commit{Tree: in.Tree, Parents: in.Parents, Message: in.Message, Author: c.hub.identity(c.grant.login), signature: in.Signature}
	assign(&commit.Author, in.Author)
	commit.Committer = commit.Author
	assign(&commit.Committer, in.Committer)
	for _, id := range []*Identity{&commit.Author, &commit.Committer} {
		if id.Name == "" || id.Email == "" || strings.ContainsAny(id.Name+id.Email, "<>\n") {
			return nil, invalid("Commit", "author", "")
		}
		id.Date = cmp.Or(id.Date, c.hub.now())
	}
	if c.grant.installation != nil && in.Author == nil && in.Committer == nil && in.Signature == "" {
		commit.Committer, commit.Verified = c.hub.webCommitter(), true
	}
	commit, err := r.writeCommit(commit)
	return r.commitJSON(commit), err
}

func getCommit(c *call) (any, error) {
	sha := c.vars["commit_sha"]
	if !c.repo.hasObject(sha, "commit") {
		return nil, errNotFound
	}
	raw, err := c.repo.rawGit("", "cat-file", "commit", sha)
	return c.repo.commitJSON(parseCommit(sha, raw)), err
}
