# Every target sets up what it needs. The machine must have rustup, a C compiler and make.

# spin.toml and the tools look for the build here.
export CARGO_TARGET_DIR := $(CURDIR)/target
export ONCEWARD_HOST ?= $(if $(shell command -v spin),spin,runner)
export PATH := $(PATH):$(HOME)/.cargo/bin

# `env` makes old versions of make look in the PATH above.
CARGO := env cargo
COMPONENTS := $(addprefix -p ,$(notdir $(wildcard components/*)))
# The runner has a profile of its own, and leaving it out here keeps wasmtime from being compiled twice.
NATIVE := --locked --workspace $(addprefix --exclude ,runner $(notdir $(wildcard components/*)))

.PHONY: demo up cluster test soak fuzz bench dist lint openapi build toolchain components tools runner spin
.NOTPARALLEL:

demo: build
	@target/debug/demo

up: build
	@exec target/debug/onceward up

test: build runner
	$(CARGO) test $(NATIVE)
ifeq ($(wildcard /usr/lib/postgresql/*/bin/postgres),)
	@echo "SKIPPED: the end-to-end tests on PostgreSQL, which need Debian's or Ubuntu's postgresql package."
else
	TEST_DATABASE=postgres $(CARGO) test $(NATIVE) --test e2e
endif
	$(CARGO) test --locked --profile runner -p runner
	tests/api/run test
ifeq ($(shell command -v chromium),)
	@echo "SKIPPED: the console's tests, which need chromium."
else
	cd console && npm ci && npm test
endif

soak: build
	$(CARGO) run --locked --profile soak -p simulator -- --soak $(or $(SEEDS),0..100000)
	target/debug/soak $(ARGS)

fuzz: toolchain
	tools/fuzz/run $(ARGS)

dist: components runner
	@$(CARGO) build --locked --profile runner --bin onceward --bin onceward-sandbox
	@tools/dist.sh target/runner

cluster: build
	@target/debug/cluster

bench: build
	@$(CARGO) build --locked --release --target wasm32-wasip2 $(COMPONENTS) -p empty-handler
	@target/debug/bench $(ARGS)

lint: toolchain
	$(CARGO) fmt --all --check
	$(CARGO) clippy --locked --workspace --all-targets -- -D warnings
	tests/api/run lint
	cd console && npm ci && npm run lint

openapi: toolchain
	UPDATE_OPENAPI=1 $(CARGO) test $(NATIVE) --test openapi

build: components tools $(ONCEWARD_HOST)

toolchain:
	@env rustup --version >/dev/null 2>&1 || { echo "Install rustup first: https://rustup.rs"; exit 1; }
	@env rustup target list --installed 2>/dev/null | grep -q wasm32-wasip2 \
		|| env rustup target add wasm32-wasip2 || env rustup toolchain install --no-self-update

components: toolchain
	@echo "==> Building the components"
	@$(CARGO) build --locked --release --target wasm32-wasip2 $(COMPONENTS)

tools: toolchain
	@echo "==> Building the tools"
	@$(CARGO) build $(NATIVE)

runner: toolchain
	@echo "==> Building the runner, which stands in for Spin. The first build takes some minutes."
	@$(CARGO) build --locked --profile runner -p runner

spin:
	@echo "==> Using $$(spin --version)"
