#!/usr/bin/env bash
# Two `wire serve` processes on one Redis: 1,000 cut connections, and each part failing in mid-run.
# shellcheck source=.ci/tools.sh
source "$(dirname "$0")/../tools.sh"
need_debian redis-server redis-server
need_node
need_wire

node --test --test-reporter=spec interop/serve/replicas.test.js
