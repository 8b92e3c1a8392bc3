package fakehub

import (
	"fmt"
	"io"
	"net/http"
)

// Attach stores a file as if someone had dropped it into a comment, and returns its address.
func (h *Hub) Attach(name, content string) string {
	path := fmt.Sprintf("/user-attachments/files/%d/%s", h.lastID.Add(1), name)
	h.attachments.Store(path, content)
	return h.url + path
}

func (h *Hub) serveAttachment(w http.ResponseWriter, req *http.Request) {
	content, ok := h.attachments.Load(req.URL.Path)
	if !ok {
		http.NotFound(w, req)
		return
	}
	_, _ = io.WriteString(w, content.(string)) //nolint:gosec // the test chose the content
}
