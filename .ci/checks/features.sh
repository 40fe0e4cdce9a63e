#!/usr/bin/env bash
# Each feature builds alone, no dependency is unused, and the crates without I/O bring no runtime.
# shellcheck source=.ci/tools.sh
source "$(dirname "$0")/../tools.sh"
need_debian jq jq
need_conda cargo-machete 0.9.1

metadata=$(cargo metadata --no-deps --format-version 1)
sets=$(jq -r '.packages[] | select(.publish == null) | .name + " " + ("", (.features | keys[]))' <<<"$metadata")
while read -r package feature; do
  echo "$package [$feature]"
  cargo clippy -q --locked -p "$package" --no-default-features --features "$feature" -- -D warnings
done <<<"$sets"

# The workspace's lints forbid `unsafe` and ask for docs, in each crate that takes them.
grep -qx 'unsafe_code = "forbid"' Cargo.toml
jq -r '.packages[].manifest_path' <<<"$metadata" | while read -r manifest; do
  grep -A1 -Fx '[lints]' "$manifest" | grep -qx 'workspace = true' || echo "$manifest lacks the lints"
done | refuse

for package in wire-derive wire-core agui-observer; do
  tree=$(cargo tree --locked -p "$package" -e normal --prefix none)
  if grep -E '^(tokio|async-std|smol|async-executor|futures-executor|mio) ' <<<"$tree"; then
    echo "$package pulls in an async runtime" >&2
    exit 1
  fi
done

# Cargo's own lints find an unused dependency of a library, a binary or the workspace.
CARGO_BUILD_WARNINGS=deny cargo check -q --locked --workspace --all-features
# They skip dev-dependencies. The manual's are exempt, because its code is in Markdown.
jq -r '.packages[] | select(.publish == null).manifest_path | rtrimstr("/Cargo.toml")' <<<"$metadata" |
  xargs -d '\n' cargo-machete --with-metadata
