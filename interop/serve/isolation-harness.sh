#!/bin/sh
# The harness of isolation.test.js. The subject selects the behaviour; $1 is a scratch directory.

send_text() { printf '{"version":1,"type":"TextDelta","data":{"index":0,"delta":"%s"}}\n' "$1"; }
send_end() {
  echo '{"version":1,"type":"SessionEndEvent","data":{"stop_reason":"end_turn","total_usage":{"input_tokens":1,"output_tokens":1}}}'
}

case $WIRE_SUBJECT in
  bystander)
    exec node -e 'setInterval((line) => console.log(line), 5, process.argv[1])' "$(send_text $$)"
    ;;
  counter)
    send_text "$(wc -c)"
    send_end
    ;;
  noisy)
    yes "$(printf %01000d 0)" | head -n "$(cat "$1/line_count")" >&2
    send_end
    ;;
  saver)
    send_end
    exec >&-
    sleep 7
    : >"$1/saved"
    ;;
  endless) exec yes "$(send_text "$(printf %01000d 0)")" ;;
  hung) exec sleep 600 ;;
esac
