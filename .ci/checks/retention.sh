#!/usr/bin/env bash
# One subject writes 2.9 GB to each store, under a memory cap, while another subject streams.
# shellcheck source=.ci/tools.sh
source "$(dirname "$0")/../tools.sh"
need_debian redis-server redis-server
need_debian prlimit util-linux
need_node

# A debug build would take many minutes over this much text.
cargo build -q --release -p wire-cli
WIRE=$PWD/target/release/wire node --test --test-reporter=spec interop/redis/retention.test.js
