#!/usr/bin/env bash
# Derived schemas give TypeScript types that real events satisfy under `tsc --strict`.
# shellcheck source=.ci/tools.sh
source "$(dirname "$0")/../tools.sh"
need_node
need_wire

node --test interop/typescript/types.test.js
