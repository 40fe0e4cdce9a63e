#!/usr/bin/env bash
# Holds the consumer to the official corpus and client, and to its limits under a memory cap.
# shellcheck source=.ci/tools.sh
source "$(dirname "$0")/../tools.sh"

need_node
cargo test -q --workspace --test official

# The runner caps the address space of the tests, and not of the compiler.
runner="target.'cfg(all())'.runner = ['prlimit', '--as=$((512 << 20))']"
cargo test -q --workspace --config "$runner" --test it -- check::limits --test-threads 1
