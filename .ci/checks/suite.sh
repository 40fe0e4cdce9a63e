#!/usr/bin/env bash
# Runs `wire suite` against Wire and every peer, and holds docs/matrix.md to the results.
# With --update, writes the results into that page instead.
# shellcheck source=.ci/tools.sh
source "$(dirname "$0")/../tools.sh"
need_debian perlcritic libperl-critic-perl
need_node
need_python a13n-observer
observer_python=$(command -v python)
need_python
need_wire

adapters=interop/adapters
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

(
  cd $adapters/ag-ui-crate
  export CARGO_TARGET_DIR=$OLDPWD/target/adapters
  cargo fmt --check
  cargo clippy -q --locked -- -D warnings
  cargo build -q --locked
)
perlcritic --quiet --stern $adapters/*.pl

# measure NAME ADAPTER...: fails unless exactly the cases in NAME's known failures fail.
reports=()
measure() {
  local name=$1 known=$adapters/known-failures/$1.txt options=(--timeout 60)
  shift
  [ ! -f "$known" ] || options+=(--known-failures "$known")
  reports+=("$work/$name.json")
  "$WIRE" suite "${options[@]}" --format json -- "$@" >"$work/$name.json" && return
  "$WIRE" suite "${options[@]}" -- "$@"
  return 1
}
measure wire "$WIRE" adapter
measure ag-ui-client node $adapters/ag-ui-client.js
measure ag-ui-crate target/adapters/debug/ag-ui-crate-adapter
measure ag-ui-protocol python -m interop.adapters.ag_ui_protocol_adapter
measure ag-ui-validate python -m interop.adapters.ag_ui_validate_adapter
measure a13n "$observer_python" -m interop.adapters.a13n_adapter
measure axio python -m interop.adapters.axio_adapter

start='^<!-- measured -->$' end='^<!-- end of measured -->$'
{
  sed "/$start/q" docs/matrix.md
  "$WIRE" suite --matrix "${reports[@]}"
  sed -n "/$end/,\$p" docs/matrix.md
} >"$work/matrix.md"
[ "${1:-}" != --update ] || cp "$work/matrix.md" docs/matrix.md
diff -u docs/matrix.md "$work/matrix.md" || {
  echo "docs/matrix.md is out of date; run $0 --update" >&2
  exit 1
}

echo "The short adapters, in Perl and from the manual:"
test "$(wc -l <$adapters/perl-framing.pl)" -lt 60
"$WIRE" suite -- perl $adapters/perl-framing.pl
# shellcheck disable=SC2016 # The backticks are Markdown.
sed -nE '/^`{3}python$/,/^`{3}$/{/^`/!p}' docs/suite.md >"$work/adapter.py"
"$WIRE" suite -- python "$work/adapter.py"

echo "The official corpus:"
"$WIRE" suite --corpus "$WIRE_SHARED/agui/official" -- "$WIRE" adapter
"$WIRE" suite --corpus "$WIRE_SHARED/agui/official" \
  --known-failures $adapters/known-failures/ag-ui-client-official.txt -- node $adapters/ag-ui-client.js

# Every case cites a rule of the specification or a promise that the manual states.
"$WIRE" suite --list | sed 's/^[^[]*\[\([^,]*\),.*/\1/' | sort -u | while read -r rule; do
  grep -q -e "^- $rule " -e "^| $rule |" "$WIRE_SHARED/agui/rules.md" docs/suite.md || {
    echo "a case cites the unknown rule $rule" >&2
    exit 1
  }
done
