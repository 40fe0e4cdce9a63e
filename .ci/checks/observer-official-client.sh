#!/usr/bin/env bash
# The observer on every recording: the library's own checks, then the official schema and client.
# shellcheck source=.ci/tools.sh
source "$(dirname "$0")/../tools.sh"
need_node
need_wire

WIRE_STREAMS=$(mktemp -d)
export WIRE_STREAMS
trap 'rm -r "$WIRE_STREAMS"' EXIT
cargo test -q --workspace --test observer-recordings
node --test --test-reporter=dot interop/observer/official-client.test.js
