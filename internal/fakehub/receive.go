package fakehub

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// The receiving side of a push is written here, not left to git, so that the rules need no hook scripts and the
// refs change under the repository's lock.

const pushCapabilities = "report-status delete-refs side-band-64k quiet atomic ofs-delta object-format=sha1"

func (r *Repo) advertiseForPush() string {
	defer r.lock()()
	var lines []string
	for _, ref := range slices.Sorted(maps.Keys(r.refs)) {
		if !strings.HasPrefix(ref, "refs/pull/") {
			lines = append(lines, r.refs[ref]+" "+ref)
		}
	}
	if lines == nil {
		lines = []string{zeroSHA + " capabilities^{}"}
	}
	lines[0] += "\x00" + pushCapabilities
	packets := mapped(lines, func(line string) string { return packet(line + "\n") })
	return packet("# service="+receivePack+"\n") + flushPacket + strings.Join(packets, "") + flushPacket
}

type pushRequest struct {
	pushes       []*Push
	capabilities []string
	pack         string
}

func parsePush(body string) (pushRequest, error) {
	var req pushRequest
	malformed := refuse(http.StatusBadRequest, "malformed push")
	for !strings.HasPrefix(body, flushPacket) {
		length, err := strconv.ParseUint(body[:min(4, len(body))], 16, 16)
		size := int(length)
		if err != nil || size < 4 || size > len(body) {
			return req, malformed
		}
		command, capabilities, _ := strings.Cut(body[4:size], "\x00")
		body, req.capabilities = body[size:], append(req.capabilities, strings.Fields(capabilities)...)
		if strings.HasPrefix(command, "shallow ") {
			continue
		}
		fields := strings.Fields(command)
		if len(fields) != 3 || !shaPattern.MatchString(fields[0]) || !shaPattern.MatchString(fields[1]) {
			return req, malformed
		}
		req.pushes = append(req.pushes, &Push{
			Old: strings.TrimPrefix(fields[0], zeroSHA), New: strings.TrimPrefix(fields[1], zeroSHA), Ref: fields[2],
		})
	}
	req.pack = body[len(flushPacket):]
	return req, nil
}

func (r *Repo) receive(w io.Writer, body io.Reader, g *grant) error {
	raw, err := io.ReadAll(body)
	if err != nil {
		return err
	}
	req, err := parsePush(string(raw))
	if err != nil || req.pushes == nil { // Before a large push, git probes with an empty one.
		return err
	}
	if req.pack != "" {
		if _, err := r.git(req.pack, "unpack-objects", "-q"); err != nil {
			return err
		}
	}
	_, err = io.WriteString(w, req.report(r.land(g, req)))
	return err
}

// land applies what it can of a push, and returns each ref's error.
func (r *Repo) land(g *grant, req pushRequest) []error {
	defer r.lock()()
	results := mapped(req.pushes, func(p *Push) error {
		if p.New != "" {
			if _, err := r.git("", "rev-list", "--objects", "--quiet", p.New, "--not", "--all"); err != nil {
				return &rejection{reason: "missing necessary objects"}
			}
		}
		if r.maxPush > 0 && len(req.pack) > r.maxPush {
			return &rejection{reason: "pre-receive hook declined", detail: "error: this push is larger than the server allows\n"}
		}
		return r.vet(g, p)
	})
	var accepted []*Push
	for i, p := range req.pushes {
		if results[i] == nil {
			accepted = append(accepted, p)
		}
	}
	var outcome error = &rejection{reason: "atomic transaction failed"}
	if len(accepted) == len(req.pushes) || !slices.Contains(req.capabilities, "atomic") {
		outcome = r.move(g.login, accepted...)
	}
	for i := range results {
		if results[i] == nil {
			results[i] = outcome
		}
	}
	return results
}

func (req pushRequest) report(results []error) string {
	var messages string
	status := packet("unpack ok\n")
	for i, p := range req.pushes {
		if results[i] == nil {
			status += packet("ok " + p.Ref + "\n")
			continue
		}
		status += packet(fmt.Sprintf("ng %s %s\n", p.Ref, strings.ReplaceAll(results[i].Error(), "\n", " ")))
		if e, ok := errors.AsType[*rejection](results[i]); ok && e.detail != "" {
			messages += packet("\x02" + e.detail)
		}
	}
	status += flushPacket
	if !slices.Contains(req.capabilities, "side-band-64k") {
		return status
	}
	for chunk := range slices.Chunk([]byte(status), 65000) {
		messages += packet("\x01" + string(chunk))
	}
	return messages + flushPacket
}

// LimitPushes makes the repository refuse a push of more than that many bytes, or none when it is zero.
func (r *Repo) LimitPushes(size int) {
	defer r.lock()()
	r.maxPush = size
}
