#!/usr/bin/env bash
# Runs the commands in the README and the manual. Their Rust blocks are doctests.
# shellcheck source=.ci/tools.sh
source "$(dirname "$0")/../tools.sh"
need_debian curl curl
need_debian redis-server redis-server
need_node
need_python
need_wire

node --test --test-reporter=spec interop/manual.test.js
