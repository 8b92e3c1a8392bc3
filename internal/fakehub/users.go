package fakehub

import (
	"cmp"
	"hash/crc32"
	"net/http"
	"net/url"
	"strconv"
	"strings"
)

// Role is a person's access to a repository.
type Role string

// The roles, by the names that GitHub gives them.
const (
	Admin    Role = "admin"
	Maintain Role = "maintain"
	Write    Role = "write"
	Triage   Role = "triage"
	Read     Role = "read"
	None     Role = ""
)

// legacy is the older, coarser name that the permission lookup still reports.
func (role Role) legacy() string {
	switch role {
	case Maintain:
		return "write"
	case Triage:
		return "read"
	}
	return cmp.Or(string(role), "none")
}

func (role Role) writes() bool { return role == Admin || role == Maintain || role == Write }

func (role Role) permissions() Permissions {
	if role == None {
		return nil
	}
	code := "read"
	if role.writes() {
		code = "write"
	}
	return Permissions{
		"metadata": "read", "checks": "read", "issues": "write", "pull_requests": "write",
		"contents": code, "workflows": code, "statuses": code, "actions": code,
	}
}

// SetRole gives a person a role in the repository; None takes it away.
func (r *Repo) SetRole(login string, role Role) {
	defer r.lock()()
	r.roles[strings.ToLower(login)] = role
}

func (r *Repo) role(login string) Role { return r.roles[strings.ToLower(login)] }

func (r *Repo) association(login string) string {
	if r.role(login) == None {
		return "NONE"
	}
	return "COLLABORATOR"
}

// DeleteUser makes lookups of a login, and of its permission, answer 404. Every other login exists.
func (h *Hub) DeleteUser(login string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.deletedUsers[strings.ToLower(login)] = true
}

func (h *Hub) userExists(login string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return !h.deletedUsers[strings.ToLower(login)]
}

func isBot(login string) bool { return strings.HasSuffix(login, "[bot]") }

func userID(login string) int64 {
	return int64(crc32.ChecksumIEEE([]byte(strings.ToLower(login))) >> 1)
}

func email(login string) string {
	return strconv.FormatInt(userID(login), 10) + "+" + login + "@users.noreply.github.com"
}

type userJSON struct {
	Login   string `json:"login"`
	ID      int64  `json:"id"`
	NodeID  string `json:"node_id"`
	Type    string `json:"type"`
	HTMLURL string `json:"html_url"`
}

func (h *Hub) userJSON(login string) userJSON {
	login, id := h.account(login)
	u := userJSON{Login: login, ID: id, NodeID: nodeID("U", id), Type: "User", HTMLURL: h.url + "/" + url.PathEscape(login)}
	if isBot(login) {
		u.Type = "Bot"
	}
	return u
}

func (h *Hub) ownerJSON(login string) userJSON {
	u := h.userJSON(login)
	u.Type = "Organization"
	return u
}

func getUser(c *call) (any, error) {
	if !c.hub.userExists(c.vars["username"]) {
		return nil, errNotFound
	}
	return c.hub.userJSON(c.vars["username"]), nil
}

func getViewer(c *call) (any, error) {
	if c.grant.installation != nil {
		return nil, c.grant.forbidden()
	}
	return c.hub.userJSON(c.grant.login), nil
}

func getPermission(c *call) (any, error) {
	login := c.vars["username"]
	if !c.hub.userExists(login) {
		return nil, refuse(http.StatusNotFound, login+" is not a user")
	}
	role := c.repo.role(login)
	return struct {
		Permission string   `json:"permission"`
		RoleName   Role     `json:"role_name"`
		User       userJSON `json:"user"`
	}{role.legacy(), role, c.hub.userJSON(login)}, nil
}
