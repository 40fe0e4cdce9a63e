#!/usr/bin/env bash
# One subject cannot exhaust the memory of `wire serve` or stall another subject's stream.
# shellcheck source=.ci/tools.sh
source "$(dirname "$0")/../tools.sh"
need_debian prlimit util-linux
need_node
cargo build -q --release -p wire-cli
export WIRE=$PWD/target/release/wire

node --test --test-concurrency=1 --test-reporter=spec interop/serve/{large-inputs,isolation}.test.js
