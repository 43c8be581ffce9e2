# Each target installs what it needs into .tools/, apart from Rust itself.

# The demo and the tests share one debug build of the whole workspace.
TARGET_DIR := $(or $(CARGO_TARGET_DIR),target)
LOCAL_CLUSTER := $(TARGET_DIR)/debug/local-cluster
DEBUG_OPERATOR := $(TARGET_DIR)/debug/celld-operator

# make dist ARCH=arm64 builds for another processor than this machine's. ARCH is amd64 or arm64.
MACHINE := $(subst amd64,x86_64,$(subst arm64,aarch64,$(ARCH)))
CROSS_TARGET := $(addsuffix -unknown-linux-gnu,$(filter-out $(shell uname -m),$(MACHINE)))
CROSS_FLAGS := --target $(CROSS_TARGET) --features cross-build --config 'target.$(CROSS_TARGET).linker = "$(MACHINE)-linux-gnu-gcc"'
RELEASE_OPERATOR := $(TARGET_DIR)/$(addsuffix /,$(CROSS_TARGET))release/celld-operator

.PHONY: build image dist demo cluster test test-quick test-node test-install campaign fuzz lint generate tools cluster-tools wasm-target debug-build mutants bench measured-build

build: wasm-target
	$(if $(CROSS_TARGET),@scripts/setup cross-tools $(MACHINE))
	cargo build --locked --release --package celld-operator $(if $(CROSS_TARGET),$(CROSS_FLAGS))

image: build
	@scripts/dist image $(RELEASE_OPERATOR) dist

dist: build cluster-tools
	@scripts/dist all $(RELEASE_OPERATOR) dist

demo: debug-build
	@$(LOCAL_CLUSTER) demo --operator $(DEBUG_OPERATOR)

# make cluster CONFIG=policies.yaml FLAGS=--automatic-scale-in starts the operator with that configuration and those flags.
cluster: debug-build
	@$(LOCAL_CLUSTER) serve --operator $(DEBUG_OPERATOR) $(if $(CONFIG),--config "$(CONFIG)") -- $(FLAGS)

test: tools
	@scripts/test

test-quick: tools
	@scripts/test quick

test-node: debug-build
	@scripts/setup node-tools
	@scripts/test-node

test-install: dist debug-build
	@scripts/test-install $(LOCAL_CLUSTER) dist

# make campaign SEEDS=7,12 runs only those schedules. GOGC spares the control plane much of its garbage collection.
campaign: measured-build
	@GOGC=400 $(TARGET_DIR)/release/celld-campaign --operator $(TARGET_DIR)/release/celld-operator-test-clock $(if $(SEEDS),--seeds $(SEEDS))

mutants: debug-build
	@scripts/mutants

# make bench PARTS="calls webhook" measures only those. BASELINE=path/to/celld-operator measures that program too.
bench: measured-build
	@scripts/setup wasi-targets
	@ulimit -n "$$(ulimit -Hn)" && $(TARGET_DIR)/release/celld-bench --operator $(TARGET_DIR)/release/celld-operator $(if $(BASELINE),--baseline "$(BASELINE)") $(PARTS)

fuzz: wasm-target
	@scripts/fuzz

lint: wasm-target
	@scripts/setup lint-tools
	.tools/lint/bin/shellcheck .ci/run scripts/*
	.tools/lint/bin/actionlint -shellcheck .tools/lint/bin/shellcheck
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- --deny warnings

generate: wasm-target
	CELLD_GENERATE=1 cargo test --locked --workspace --test offline -- generated:: references::

tools: cluster-tools
	@scripts/setup test-tools

cluster-tools: wasm-target
	@scripts/setup cluster-tools

wasm-target:
	@scripts/setup wasm-target

debug-build: cluster-tools
	@echo "==> Building; the first build takes several minutes"
	cargo build --locked --workspace

measured-build: cluster-tools
	cargo build --locked --release --package celld-operator --package celld-bench --package celld-campaign
