# Each target installs what it needs into .tools/, apart from Rust itself.

# The demo and the tests share one debug build of the whole workspace.
TARGET_DIR := $(or $(CARGO_TARGET_DIR),target)
LOCAL_CLUSTER := $(TARGET_DIR)/debug/local-cluster
DEBUG_OPERATOR := $(TARGET_DIR)/debug/celld-operator

.PHONY: build image dist demo cluster test test-quick test-node campaign fuzz lint generate tools cluster-tools wasm-target debug-build mutants bench measured-build

build: wasm-target
	cargo build --locked --release --package celld-operator

image: build
	@scripts/dist image $(TARGET_DIR)/release/celld-operator dist

dist: build cluster-tools
	@scripts/dist all $(TARGET_DIR)/release/celld-operator dist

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

# make campaign SEEDS=7,12 runs only those schedules. GOGC spares the control plane much of its garbage collection.
campaign: measured-build
	@GOGC=400 $(TARGET_DIR)/release/celld-campaign --operator $(TARGET_DIR)/release/celld-operator-test-clock $(if $(SEEDS),--seeds $(SEEDS))

mutants: debug-build
	@scripts/mutants

# make bench PARTS="calls webhook" measures only those.
bench: measured-build
	@scripts/setup wasi-targets
	@ulimit -n "$$(ulimit -Hn)" && $(TARGET_DIR)/release/celld-bench --operator $(TARGET_DIR)/release/celld-operator $(PARTS)

fuzz: wasm-target
	@scripts/fuzz

lint: wasm-target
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
