#!/usr/bin/env bash
# The benchmarks are a workspace of their own; they are linted here and timed by bench/run.
# shellcheck source=.ci/tools.sh
source "$(dirname "$0")/../tools.sh"

cd bench
cargo fmt --all --check
cargo clippy --workspace --all-targets -- -D warnings
