#!/usr/bin/env bash
# The built-in page in Chromium, rejoin.js under the official client, and the Python examples.
# shellcheck source=.ci/tools.sh
source "$(dirname "$0")/../tools.sh"
need_debian chromium chromium
need_node
need_python
need_wire

CHROMIUM=$(command -v chromium) node --test --test-reporter=spec \
  interop/serve/{page,page-*,rejoin,examples}.test.js
