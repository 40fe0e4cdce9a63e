#!/usr/bin/env bash
# A request of nearly the largest size takes at most four times that size in memory.
# shellcheck source=.ci/tools.sh
source "$(dirname "$0")/../tools.sh"

WIRE_INPUT_MIB=29 cargo test -q --locked --release -p agui-observer --test input-memory
