#!/usr/bin/env bash
# Runs the release binary under Valgrind. Some vector libraries read out of bounds only in release
# builds, which the tests never run.
# shellcheck source=.ci/tools.sh
source "$(dirname "$0")/../tools.sh"
need_debian valgrind valgrind
need_debian jq jq

cargo build -q --release --locked -p wire-cli
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# run_wire STATUS ARGUMENT...: fails unless `wire ARGUMENT...` exits with STATUS and no memory error.
run_wire() {
  local status=0
  # By default Valgrind accepts an aligned load that is only partly in bounds.
  valgrind -q --partial-loads-ok=no --error-exitcode=99 --log-file="$work/log" \
    target/release/wire "${@:2}" 2>"$work/stderr" || status=$?
  [ "$status" = "$1" ] && return
  echo "wire ${*:2} exited with $status, expected $1" >&2
  head -n 40 "$work/log" "$work/stderr" >&2
  return 1
}

# Text, tool results and images with lengths on both sides of every vector size and threshold.
jq -nc '
  def envelope($type; $data): {version: 1, type: $type, data: $data};
  [range(1; 70), 127, 128, 129, 255, 257, 511, 512, 513, 1000, 8449, 20001] as $lengths
  | ("plain text ", "a \"quote\", a \\ and a line\n", "\u001b[32mok\u001b[0m ", "潮汐 🌊") as $unit
  | $lengths[] as $length
  | ($unit * ($length / ($unit | length) + 1) | .[:$length]) as $text
  | "call-\($unit | length)-\($length)" as $id
  | envelope("TextDelta"; {index: 0, delta: $text}),
    envelope("ImageOutput"; {index: 1, data: {encoding: "base64", data: ($text | @base64)}, media_type: "image/png"}),
    envelope("ToolUseStart"; {index: 2, tool_use_id: $id, name: "read"}),
    envelope("ToolResult"; {tool_use_id: $id, name: "read", is_error: false, content: $text, input: {($text): $text}})
' >"$work/strings.jsonl"
tail -n 1 agui-observer/tests/fixtures/axio/text.jsonl >>"$work/strings.jsonl"
jq -ac . "$work/strings.jsonl" >"$work/ascii.jsonl"

for input in "$work"/{strings,ascii}.jsonl agui-observer/tests/fixtures/a13n/child-parallel.jsonl; do
  run_wire 0 observe --to sse "$input" >"$work/run.sse"
  run_wire 0 check "$work/run.sse" >/dev/null
  run_wire 0 fold "$work/run.sse" >/dev/null
  run_wire 0 render "$input" >/dev/null
done

# Other layouts, and a stream that ends inside a string.
sed -n 's/^data: //p' "$work/run.sse" | jq -s . | iconv -t UTF-16 >"$work/array.json"
run_wire 0 check "$work/array.json" >/dev/null
head -c 100000 "$work/strings.jsonl" | run_wire 1 observe - >/dev/null
