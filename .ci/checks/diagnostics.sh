#!/usr/bin/env bash
# Compares compile errors with their snapshots. These tests pin the compiler's wording, so
# `cargo test --workspace` skips them. TRYBUILD=overwrite updates the snapshots.
# shellcheck source=.ci/tools.sh
source "$(dirname "$0")/../tools.sh"

cargo test -q --workspace --test diagnostics
