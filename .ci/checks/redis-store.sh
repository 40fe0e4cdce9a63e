#!/usr/bin/env bash
# The store suite on one Redis server and on a cluster of three, under the manual's ACL.
# Set REDIS_SERVER to try another program, such as valkey-server.
# shellcheck source=.ci/tools.sh
source "$(dirname "$0")/../tools.sh"
need_debian redis-server redis-server

data_directory=$(mktemp -d)
trap 'jobs -p | xargs -r kill; wait; rm -rf "$data_directory"' EXIT

find_free_port() {
  python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])'
}

# await_reply PORT PATTERN COMMAND...: waits until the reply to COMMAND holds PATTERN.
await_reply() {
  for _ in {1..300}; do
    [[ $(redis-cli -p "$1" "${@:3}" 2>&1) == *"$2"* ]] && return
    sleep 0.1
  done
  echo "the server on port $1 never answered $2" >&2
  return 1
}

read -ra acl_command < <(grep '^ACL SETUSER' docs/resuming.md)

# Starts a server with these options, and names its port in `port`.
start_server() {
  port=$(find_free_port)
  mkdir "$data_directory/$port"
  "${REDIS_SERVER:-redis-server}" --bind 127.0.0.1 --port "$port" --dir "$data_directory/$port" \
    --save '' "$@" >/dev/null &
  await_reply "$port" PONG PING
  await_reply "$port" OK "${acl_command[@]}"
}

run_suite() {
  REDIS_URL=redis://wire:PASSWORD@127.0.0.1:$port \
    cargo test -q --workspace --test redis -- --test-threads 4
}

cargo test -q -p wire-serve --features redis,rustls/ring --test redis tls_

start_server
run_suite

nodes=()
for _ in 1 2 3; do
  start_server --cluster-enabled yes --cluster-port "$(find_free_port)"
  nodes+=("127.0.0.1:$port")
done
redis-cli --cluster create "${nodes[@]}" --cluster-yes >/dev/null
for node in "${nodes[@]}"; do await_reply "${node#*:}" cluster_state:ok CLUSTER INFO; done
run_suite
