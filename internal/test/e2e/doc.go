// Package e2e holds the end-to-end tests. They run the built binary, with real git, real processes and real HTTP,
// against the GitHub stand-in. The agent is a puppet that asks the test which shell script to run.
package e2e
