#!/usr/bin/env bash
# `wire serve` on a six-node cluster, on Sentinel, over TLS, on a full Redis and under killed
# connections. Set SEED to vary the kills, or REDIS_SERVER to try another program.
# shellcheck source=.ci/tools.sh
source "$(dirname "$0")/../tools.sh"
need_debian redis-server redis-server
need_debian openssl openssl
need_node
need_wire

node --test --test-reporter=spec --test-concurrency=1 interop/redis/{failover,configuration}.test.js
