# Everything here needs Go alone, except for the targets that say otherwise.
TOOL := go tool -modfile=tools/go.mod
# The race detector needs a C compiler. Without one, the tests run without it.
RACE := $(if $(filter 1,$(shell go env CGO_ENABLED)),-race)
# Property tests draw the same cases each time. RAPID_SEED=0 draws new ones.
export RAPID_SEED ?= 1

.PHONY: build dist test test-more test-mesos lint generate promise soak soak-replicas bench

build:
	go build -o bin/tender ./cmd/tender

# Archives for a release, and their checksums. Without VERSION, git describes it.
DIST ?= dist
TARGETS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
dist:
	cd tools && go run ./dist -out '$(abspath $(DIST))' -version '$(VERSION)' -targets '$(TARGETS)'

test:
	go test $(RACE) -timeout 30m ./...

# The tests that need ../shared and the packages that .ci/run installs.
test-more:
	.ci/test-more

# The end-to-end tests on Apache Mesos, whose programs are in the folder MESOS. Needs Linux, root, Docker and Debian's zookeeper.
test-mesos:
	go test ./e2e -tags mesos -count 1 -timeout 30m -mesos '$(abspath $(MESOS))'

lint:
	go vet -tags ci,mesos ./...
	GOOS=darwin go vet ./...
	$(TOOL) golangci-lint run ./...
	cd tools && go vet ./... && go tool golangci-lint run ./...

generate:
	cd tools && go run ./protogen ../protos && go run ./protogen ../internal/records ../protos

# Adds to promises/ the new Go names, flags, routes, keys, JSON fields, metrics, event types and variables, which releases then keep.
promise:
	go test ./cmd/tender -run Promises -promise

soak:
	GOGC=800 go test ./internal/sim/faults -run Invariants -seeds 100000 -timeout 0
	$(MAKE) soak-replicas

# Needs root, Docker and iptables.
SEED ?= 1
soak-replicas:
	go test ./e2e -tags ci -run ReplicasInContainers -count 1 -v -timeout 0 -chaos 10m -seed $(SEED)

# The Alibaba benchmark needs ../shared.
bench:
	go test ./bench -tags ci -run '^$$' -bench . -benchtime 3x -timeout 0
