#!/usr/bin/env bash
# An axio harness that prints the tokens RUN_ID:1, RUN_ID:2, ... and then RUN_ID:end. It prints at
# least `tokens` of them, if that is given, and goes on while DIRECTORY/hold exists.
# With `bulk` in its input, it first prints that many tokens of `width` bytes. With `idle` too, it
# then stays live and silent.
# Usage: numbered-harness.sh DIRECTORY
read -r input
[[ $input =~ \"runId\":\"([^\"]+)\" ]] && run_id=${BASH_REMATCH[1]}
[[ $input =~ \"tokens\":([0-9]+) ]] && token_count=${BASH_REMATCH[1]}
echo "$run_id" >>"$1/started"

print_token() {
  printf '{"version":1,"type":"TextDelta","data":{"index":0,"delta":"%s:%s"}}\n' "$run_id" "$1"
}

width=100000
[[ $input =~ \"width\":([0-9]+) ]] && width=${BASH_REMATCH[1]}
if [[ $input =~ \"bulk\":([0-9]+) ]]; then
  bulk_count=${BASH_REMATCH[1]}
  line=$(print_token "$(printf "%0${width}d" 0)")
  # One process repeats the line, since a loop of this shell would be the slowest part of a test.
  awk -v count="$bulk_count" '{ while (count--) print }' <<<"$line"
  [[ $input == *'"idle"'* ]] && exec sleep 600
fi

index=0
while ((index++ < token_count)) || [[ $token_count && -e $1/hold ]]; do
  print_token "$index"
  sleep 0.05
done
print_token end
usage='"cache_read_tokens":0,"cache_write_tokens":0,"reasoning_tokens":0'
usage+=',"input_tokens":1,"output_tokens":1'
data='{"stop_reason":"end_turn","total_usage":{'$usage'}}'
printf '{"version":1,"type":"SessionEndEvent","data":%s}\n' "$data"
