package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// gaugeReader is the admin token.
const gaugeReader = "an-admin-who-only-reads-gauges"

// usage is what a worker holds. All but goroutines come from /proc, which shows a worker's files only to root.
type usage struct{ goroutines, files, sockets, processes int }

// Idle connections to Redis and GitHub are kept in pools of a fixed size; one to GitHub has two goroutines.
const pooledSockets = 48

func (u usage) exceeds(before usage) bool {
	pooled := max(0, u.sockets-before.sockets)
	return u.files > before.files || u.processes > before.processes || pooled > pooledSockets || u.goroutines > before.goroutines+min(2*pooled, 16)+2
}

// atRest returns the least that a worker holds between sweeps. Given an earlier reading, it gives the worker time
// to get back to that. Processes are those that work under root, whoever started them.
func (s *server) atRest(root string, earlier usage) usage {
	s.t.Helper()
	least := s.usage(root)
	for began := time.Now(); time.Since(began) < time.Second || earlier != (usage{}) && least.exceeds(earlier) && time.Since(began) < patience; {
		time.Sleep(100 * time.Millisecond)
		u := s.usage(root)
		least = usage{min(u.goroutines, least.goroutines), min(u.files, least.files), min(u.sockets, least.sockets), min(u.processes, least.processes)}
	}
	return least
}

func (s *server) usage(root string) usage {
	s.t.Helper()
	u := usage{goroutines: s.gauge("go_goroutines")}
	open, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", s.cmd.Process.Pid))
	for _, fd := range open {
		if target, _ := os.Readlink(fd); strings.HasPrefix(target, "socket:") {
			u.sockets++
		} else {
			u.files++
		}
	}
	processes, _ := filepath.Glob("/proc/[0-9]*")
	for _, process := range processes {
		dir, _ := os.Readlink(process + "/cwd")
		status, _ := os.ReadFile(process + "/status")
		if strings.HasPrefix(dir, root) || strings.Contains(string(status), fmt.Sprintf("\nPPid:\t%d\n", s.cmd.Process.Pid)) {
			u.processes++
		}
	}
	return u
}

func (s *server) gauge(name string) int {
	s.t.Helper()
	request, err := http.NewRequestWithContext(s.t.Context(), http.MethodGet, s.url+"/metrics", nil)
	if err != nil {
		s.t.Fatal(err)
	}
	request.Header.Set("Authorization", "Bearer "+gaugeReader)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		s.t.Fatal(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	match := regexp.MustCompile(`(?m)^` + name + ` (\d+)$`).FindSubmatch(text)
	if err != nil || match == nil {
		s.t.Fatalf("/metrics has no %s (%v):\n%s", name, err, text)
	}
	n, _ := strconv.Atoi(string(match[1]))
	return n
}
