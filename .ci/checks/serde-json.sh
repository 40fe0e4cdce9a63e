#!/usr/bin/env bash
# Wire enables no serde_json feature that changes behaviour, and works if a user's program does.
# shellcheck source=.ci/tools.sh
source "$(dirname "$0")/../tools.sh"

# Fails if the crates that the arguments select enable a feature other than these four.
check_features() {
  cargo tree --locked --target all -i serde_json --depth 0 -f '{f}' "$@" | head -n 1 | tr ',' '\n' |
    sed -E '/^(alloc|default|raw_value|std)$/d; s|^|serde_json is built with the feature |' | refuse
}

check_features --workspace --all-features --edges no-dev

# The dev-dependencies of other crates enable `float_roundtrip`, so this crate is tested alone.
check_features -p agui-observer
cargo test -q --locked -p agui-observer --test it

cargo test -q --locked -p wire-core -p agui-observer -p wire-conformance --test it \
  --features serde_json/preserve_order,serde_json/arbitrary_precision
