#!/usr/bin/env bash
# Drives the endpoint example with outside clients and `wire check`, directly and through nginx.
# shellcheck source=.ci/tools.sh
source "$(dirname "$0")/../tools.sh"
need_debian nginx nginx
need_node
need_wire

[ "$(wc -l <wire-serve/examples/endpoint/main.rs)" -le 30 ] || { echo "the example is over 30 lines" >&2; exit 1; }

directory=$(mktemp -d)
servers=()
trap 'kill "${servers[@]}"; wait; rm -r "$directory"' EXIT
export TOKEN=check-token

# await COMMAND...: retries for a minute.
await() {
  for _ in {1..600}; do
    "$@" 2>/dev/null && return
    sleep 0.1
  done
  "$@"
}
is_listening() { : <>"/dev/tcp/127.0.0.1/$1"; }

target/debug/examples/endpoint 127.0.0.1:0 "$directory/id.key" >"$directory/out" 2>"$directory/log" &
servers+=($!)
await grep -q '^listening on' "$directory/out"
direct=$(cut -d' ' -f3 "$directory/out")

port=$(node -e 'const s = net.createServer().listen(0, "127.0.0.1", () => { console.log(String(s.address().port)); s.close(); })')
cp interop/endpoint/nginx.conf "$directory"
# Only the two addresses differ from the manual.
awk '/^```/ { is_nginx = /nginx/; next } is_nginx' docs/serving.md |
  sed "s|listen 8080|listen 127.0.0.1:$port|; s|http://127.0.0.1:8000|${direct%/agent}|" >"$directory/manual.conf"
nginx -p "$directory" -c nginx.conf -e stderr &
servers+=($!)
await is_listening "$port"

for endpoint in "$direct" "http://127.0.0.1:$port/agent"; do
  ENDPOINT=$endpoint timeout 300 node --test-reporter=spec interop/endpoint/endpoint.test.js
  "$WIRE" check "$endpoint/agui" --header "Authorization: Bearer $TOKEN" --format json |
    node -e 'const report = JSON.parse(fs.readFileSync(0)); assert.deepEqual(report.findings, []); assert(report.events > 0)'
done

# The whole error went to the log, and the token did not.
await grep -q hunter2 "$directory/log"
[ "$(grep -c "$TOKEN" "$directory/log")" = 0 ]
