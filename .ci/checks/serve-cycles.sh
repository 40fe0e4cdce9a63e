#!/usr/bin/env bash
# 10,000 abandoned turns of `wire serve` leave no process behind, and raised limits hold.
# shellcheck source=.ci/tools.sh
source "$(dirname "$0")/../tools.sh"
need_node
need_wire

node --test --test-reporter=spec interop/serve/{cycles,limits}.test.js
