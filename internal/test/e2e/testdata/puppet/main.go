// Command puppet is an agent that posts its session to the URL in its argument, and runs the script that it gets back.
package main

import (
	"bytes"
	"encoding/json"
	"io"
	"log"
	"net/http"
	"os"
	"strconv"
	"syscall"
)

func main() {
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

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
