#!/usr/bin/env bash
# Runs real rig agent loops through the adapter, and the example against a mock endpoint.
# shellcheck source=.ci/tools.sh
source "$(dirname "$0")/../tools.sh"

cd examples/rig
cargo fmt --check
cargo test --locked
cargo clippy --all-targets --locked -- -D warnings
