VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)

.PHONY: help build test lint check demo beads chaos bench overhead replay dist

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / { printf "%-8s %s\n", $$1, $$2 }' Makefile

build: ## Build ./ralph
	go build -ldflags '-X main.release=$(VERSION)' -o ralph ./cmd/ralph

test: ## Run the tests; those that need a missing program are skipped
	go test ./...

lint: ## Run go vet and golangci-lint
	go vet ./...
	golangci-lint run ./...

check: ## Do what CI does: install the tools, lint, and test with the race detector
	bash .ci/run

demo: ## Take a sample issue to a pull request, offline
	go run ./cmd/ralph demo

beads: ## Build Beads and test against it, which takes too long for CI; needs gcc
	CGO_ENABLED=1 GOBIN='$(CURDIR)/.tools/bin' go install -tags gms_pure_go github.com/steveyegge/beads/cmd/bd@v1.3.0
	PATH='$(CURDIR)/.tools/bin':"$$PATH" go test -tags beads -run Beads ./internal/prd/source ./cmd/ralph

chaos: ## Run the long fault test; needs redis-server
	CHAOS=long go test ./internal/test/e2e -run TestChaos -count=1 -timeout 120m -v

bench: ## Measure speed and memory against baselines; needs redis-server and npm
	npm install --silent --prefix .tools/probot probot@14.3.2
	PROBOT='$(CURDIR)/.tools/probot' go test ./internal/test/e2e -run '^$$' -bench . -benchtime 1x -count 3 -timeout 30m

overhead: ## Time stories on the clones in MIRRORS against their gates; see docs/performance.md
	REPLAY_LIST='$(abspath $(or $(LIST),internal/test/e2e/testdata/replay/overhead.txt))' REPLAY_MIRRORS='$(abspath $(MIRRORS))' \
	REPLAY_DATA='$(abspath $(DATA))' REPLAY_ONLY='$(value ONLY)' \
	go test ./internal/test/e2e -run '^$$' -bench '^BenchmarkSessionToPush$$' -benchtime 1x -timeout 0 -v

OUT ?= dist/replay
JOBS ?= 1
TIMEOUT ?= 15m

# Each run has its own time limit, so the test needs none.
replay: ## Replay the commits in LIST from the clones in MIRRORS; see docs/replay.md
	REPLAY_LIST='$(abspath $(LIST))' REPLAY_MIRRORS='$(abspath $(MIRRORS))' REPLAY_OUT='$(abspath $(OUT))' \
	REPLAY_DATA='$(abspath $(DATA))' REPLAY_ONLY='$(value ONLY)' REPLAY_JOBS='$(JOBS)' REPLAY_TIMEOUT='$(TIMEOUT)' REPLAY_PROBE='$(PROBE)' \
	REPLAY_STOP='$(STOP)' go test -tags replay ./internal/test/e2e -run '^TestReplayList$$' -count=1 -timeout 0 -v

dist: ## Build release archives in dist/
	VERSION='$(VERSION)' sh scripts/dist.sh
