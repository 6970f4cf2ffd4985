# docs/development.md describes the targets.

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
# The image's name, without its tag. PUSH=1 pushes it there.
IMAGE ?= hubsync
IMAGE_ARCHES ?= amd64 arm64
RELEASE_PLATFORMS ?= linux-amd64 linux-arm64 darwin-amd64 darwin-arm64
TESTFLAGS ?=
DEMOFLAGS ?=
BENCHFLAGS ?=
# The seed and the size of the fault run.
SEED ?= 1
OPERATIONS ?= 5000
FAULTS ?= 200

commands := hubsync.dev/hubsync/cmd/hubsync/internal
stamp := -X $(commands)/version.release=$(VERSION)
# A name with a slash is one that clusters can pull, so "hubsync install" takes it as its default.
stamp += $(if $(findstring /,$(IMAGE)),-X $(commands)/install.releaseImage=$(IMAGE):$(VERSION))
generated := apis/v1alpha1/zz_generated.deepcopy.go deploy/crds deploy/local/etcd.mod deploy/local/etcd.sum
# A tool takes longer to compile than to run, so it is compiled with few optimisations.
roughly = -ldflags=-w -gcflags='all=-dwarf=false $(1)' -gcflags=std=-dwarf=false
modules := . tools/etcd tools/gen tools/image tools/lint

.PHONY: build generate assets test soak lint verify bench demo e2e e2e-kind image release clean FORCE
.DELETE_ON_ERROR:

build:
	go build -ldflags '$(stamp)' -o bin/hubsync ./cmd/hubsync

bin/controller-gen: tools/gen/go.mod tools/gen/go.sum
	go -C tools/gen build $(call roughly,-N -l) -o ../../$@ sigs.k8s.io/controller-tools/cmd/controller-gen

# A golangci-lint that was built with an older Go refuses this module.
bin/golangci-lint: tools/lint/go.mod tools/lint/go.sum
	go -C tools/lint build $(call roughly,-l) -o ../../$@ github.com/golangci/golangci-lint/v2/cmd/golangci-lint

generate: bin/controller-gen
	bin/controller-gen object paths=./apis/... crd output:crd:dir=deploy/crds
	cp tools/etcd/go.mod deploy/local/etcd.mod
	cp tools/etcd/go.sum deploy/local/etcd.sum

assets:
	@go run ./deploy/local/fetch

# Go's test cache does not see that the binary under test has changed. The tests mostly wait, so many run at once.
test: build assets
	HUBSYNC_TEST_BINARY=$(CURDIR)/bin/hubsync go test -vet off -count 1 -p 3 -parallel 8 -timeout 20m $(TESTFLAGS) ./...
	go -C tools/image test ./...

soak: assets
	go test -count 1 -timeout 0 -v -run TestSoak ./test/faults -args -seed $(SEED) -operations $(OPERATIONS) -faults $(FAULTS)

# A cache shared with another checkout would report that one's paths, which match no exclusion.
lint: export GOLANGCI_LINT_CACHE = $(CURDIR)/bin/lint-cache
lint: bin/golangci-lint
	go vet -tags e2e ./...
	bin/golangci-lint run
	cd tools/image && ../../bin/golangci-lint run
	helm lint --strict deploy/chart --namespace hubsync-system
	helm lint --strict deploy/chart --namespace hubsync-system --set component=agent
	actionlint

verify:
	@before=$$(mktemp -d) && trap 'rm -rf "$$before"' EXIT && \
	tar -cf - $(generated) | tar -xf - -C "$$before" && $(MAKE) --no-print-directory generate && \
	for path in $(generated); do diff -r "$$before/$$path" $$path || { echo "$$path was stale; commit it"; exit 1; }; done
	@for module in $(modules); do go -C $$module mod tidy -diff || { echo "run go mod tidy in $$module"; exit 1; }; done

bench: build assets
	go run ./test/bench $(BENCHFLAGS)

demo: build
	bin/hubsync demo $(DEMOFLAGS)

e2e: build assets
	go test -tags e2e -vet off -count 1 -timeout 15m -v $(TESTFLAGS) ./test/e2e -args -hubsync $(CURDIR)/bin/hubsync

e2e-kind: build
	$(MAKE) image IMAGE_ARCHES=$$(go env GOARCH)
	test/e2e/kind.sh $(CURDIR)/bin/hubsync $(IMAGE):$(VERSION) dist/image.tar

# The stem is OS-ARCH.
dist/%/hubsync: FORCE
	CGO_ENABLED=0 GOOS=$(word 1,$(subst -, ,$*)) GOARCH=$(word 2,$(subst -, ,$*)) \
		go build -trimpath -ldflags '-s -w $(stamp)' -o $@ ./cmd/hubsync

image: $(IMAGE_ARCHES:%=dist/linux-%/hubsync)
	rm -rf dist/image dist/image.tar
	go -C tools/image run . -name $(IMAGE):$(VERSION) -layout $(CURDIR)/dist/image -archive $(CURDIR)/dist/image.tar \
		$(if $(PUSH),-push) $(foreach arch,$(IMAGE_ARCHES),$(arch)=$(CURDIR)/dist/linux-$(arch)/hubsync)

release: $(RELEASE_PLATFORMS:%=dist/%/hubsync)
	rm -rf dist/release && mkdir dist/release
	for platform in $(RELEASE_PLATFORMS); do \
		tar -czf dist/release/hubsync-$(VERSION)-$$platform.tar.gz LICENSE -C dist/$$platform hubsync || exit 1; \
	done
	cd dist/release && shasum -a 256 *.tar.gz > SHA256SUMS

clean:
	rm -rf bin dist
