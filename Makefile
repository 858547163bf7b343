.DEFAULT_GOAL := build
.DELETE_ON_ERROR:
.PHONY: build synth demo test chart lint format clean

include test/tools/tools.mk

# Nothing that make runs may reach a real account or cluster.
OFFLINE := env -u AWS_PROFILE -u AWS_SESSION_TOKEN -u KUBECONFIG \
	AWS_ACCESS_KEY_ID=lab AWS_SECRET_ACCESS_KEY=lab AWS_REGION=us-east-1 \
	AWS_ENDPOINT_URL=http://127.0.0.1:1 AWS_EC2_METADATA_DISABLED=true \
	CDK_DISABLE_CLI_TELEMETRY=true CDK_DISABLE_VERSION_CHECK=true

CONFIG ?= lifeboat.yaml
OUT ?= cdk.out
# Packages without tests are left out, which spares compiling the CDK once more for the race detector.
PACKAGES ?= $$(go list -f '{{if or .TestGoFiles .XTestGoFiles}}{{.ImportPath}}{{end}}' ./...)

# Compiling is most of a first run. Without inlining, EC2's huge generated client takes half as long.
EC2 := github.com/aws/aws-sdk-go-v2/service/ec2
export GOFLAGS := $(filter-out -gcflags=$(EC2)=-l,$(shell go env GOFLAGS 2>/dev/null)) -gcflags=$(EC2)=-l
RACE := -race '-gcflags=all=-l -dwarf=false' '-gcflags=$(EC2)=-l -dwarf=false -race=false'

build: | need-go
	@echo "Building bin/lifeboat (the first build takes a few minutes)"
	@go build -o bin/lifeboat ./cmd/lifeboat
	@ln -sf lifeboat bin/kubectl-lifeboat

synth: $(CDK)/installed | need-go need-node
	@echo "Synthesizing $(OUT)/ (the first run takes a few minutes)"
	@$(OFFLINE) $(BIN)/cdk synth --quiet --no-notices --no-lookups --output "$(OUT)" --context config="$(CONFIG)"

demo: lab-tools
	@$(OFFLINE) $(BIN)/demo

# One package at a time, since two control planes would starve each other on a small machine.
test: need-node need-cc need-host-tools lab-tools test-tools synth
	@echo "Compiling the tests"
	@go test $(RACE) -exec true $(PACKAGES) | { grep -v '^ok' || true; }
	@$(OFFLINE) go test $(RACE) -count=1 -p 1 -parallel 24 -timeout 15m $(TESTFLAGS) $(PACKAGES)

chart: | need-go
	go run ./test/chart > docs/reservations.svg

lint: $(GOLANGCI_LINT)/installed
	go vet ./...
	$(BIN)/golangci-lint fmt --diff
	$(BIN)/golangci-lint run
	go mod tidy -diff

format: $(GOLANGCI_LINT)/installed
	$(BIN)/golangci-lint fmt

clean:
	rm -rf bin cdk.out $(TOOLS)
