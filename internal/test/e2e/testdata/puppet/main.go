// Command puppet is an agent that posts its session to the URL in its argument, and runs the script that it gets back.
// "puppet ask TEXT" sends the model a message.
package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"strconv"
	"strings"
	"syscall"
)

func main() {
	if os.Args[1] == "ask" {
		ask(os.Args[2])
		return
	}
	prompt, err := io.ReadAll(os.Stdin)
	check(err)
	dir, err := os.Getwd()
	check(err)
	attempt, _ := strconv.Atoi(os.Getenv("RALPH_ATTEMPT"))
	session, err := json.Marshal(struct {
		Role, Story, Prompt, Dir string
		Attempt, PID             int
		Env                      []string
	}{os.Getenv("RALPH_ROLE"), os.Getenv("RALPH_STORY_ID"), string(prompt), dir, attempt, os.Getpid(), os.Environ()})
	check(err)
	response, err := http.Post(os.Args[1], "application/json", bytes.NewReader(session))
	check(err)
	script, err := io.ReadAll(response.Body)
	check(err)
	check(syscall.Exec("/bin/sh", []string{"sh", "-ec", string(script)}, os.Environ()))
}

// ask sends the model one message, and fails unless it answers.
func ask(text string) {
	body := fmt.Sprintf(`{"model": "claude-haiku-4-5", "max_tokens": 1000, "messages": [{"role": "user", "content": %q}]}`, text)
	request, err := http.NewRequest(http.MethodPost, os.Getenv("ANTHROPIC_BASE_URL")+"/v1/messages", strings.NewReader(body))
	check(err)
	request.Header.Set("X-Api-Key", os.Getenv("ANTHROPIC_API_KEY"))
	response, err := http.DefaultClient.Do(request)
	check(err)
	_, err = io.Copy(io.Discard, response.Body)
	check(err)
	if response.StatusCode != http.StatusOK {
		log.Fatal(response.Status)
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
