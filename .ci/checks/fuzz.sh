#!/usr/bin/env bash
# Lints the fuzz targets, which are a workspace of their own, and runs each for three seconds.
# shellcheck source=.ci/tools.sh
source "$(dirname "$0")/../tools.sh"

(cd fuzz && cargo fmt --check && cargo clippy -q --all-targets -- -D warnings)
log=$(fuzz/run 3 2>&1) || {
  tail -n 60 <<<"$log" >&2
  exit 1
}
grep -w DONE <<<"$log"
