#!/usr/bin/env bash
# The crates pack, and a stranger can use them: from the packed files and from a git URL.
# shellcheck source=.ci/tools.sh
source "$(dirname "$0")/../tools.sh"
need_debian curl curl
need_debian jq jq

checkout=$PWD
scratch=$(mktemp -d)
server=
trap '[ -z "$server" ] || kill "$server"; rm -rf "$scratch"' EXIT
# One build folder for all of it, so that the dependencies compile once. Its name is new each time:
# under a name that it knows, Cargo verifies a crate against the siblings that it unpacked before.
mkdir -p target/stranger
ln -s "$checkout/target/stranger" "$scratch/target"
export CARGO_TARGET_DIR=$scratch/target CARGO_PROFILE_DEV_DEBUG=false

crates=$(cargo metadata --no-deps --format-version 1 | jq '.packages[] | select(.publish == null)')
jq -r '.name as $name | {
  "a description": .description,
  "a README": .readme,
  "the licence": (.license == "MIT OR Apache-2.0"),
  "rust-version": .rust_version,
  "one to five keywords": (.keywords | length > 0 and length <= 5),
  "keywords that crates.io takes": (.keywords | all(test("^[a-z][a-z0-9-]{0,19}$"))),
  "a category": .categories[0],
  "all-features for docs.rs": .metadata.docs.rs["all-features"]
} | to_entries[] | select(.value | not) | "\($name) lacks \(.key)"' <<<"$crates" | refuse

cargo publish --workspace --dry-run --locked --quiet
cargo package --workspace --exclude wire-manual --no-verify --locked --quiet
mkdir "$scratch/crates"
echo '[patch.crates-io]' >"$scratch/packed.toml"
needed='^(Cargo\.(toml|toml\.orig|lock)|\.cargo_vcs_info\.json|README\.md|LICENSE-\w+|(src|examples|corpus)/.*)$'
while read -r name version; do
  crate=$scratch/crates/$name-$version
  tar -xzf "$CARGO_TARGET_DIR/package/$name-$version.crate" -C "$scratch/crates"
  for licence in LICENSE-MIT LICENSE-APACHE; do cmp $licence "$crate/$licence"; done
  find "$crate" -type f -printf '%P\n' | sed -E "\#$needed#d; s/^/$name packs /" | refuse
  find "$crate" -type f -size +200k -printf "$name packs the large file %P\n" | refuse
  grep -Fq "## $version " CHANGELOG.md || refuse <<<"the changelog lacks $version"
  [ "$name" = wire-cli ] || echo "$name = { path = \"$crate\" }" >>"$scratch/packed.toml"
done < <(jq -r '"\(.name) \(.version)"' <<<"$crates")
version=$(jq -r 'select(.name == "wire-core").version' <<<"$crates")

# quick_start NAME SOURCE [CARGO FLAGS]: a new project whose two dependencies come from SOURCE.
quick_start() {
  cargo new -q --vcs none "$scratch/$1"
  cd "$scratch/$1"
  printf 'wire-core = %s\nagui-observer = %s\n' "$2" "$2" >>Cargo.toml
  cp "$scratch"/crates/agui-observer-*/examples/quick_start.rs src/main.rs
  # The checkout's lock file keeps a new release of a dependency from changing this check.
  cp "$checkout/Cargo.lock" .
  cargo run -q "${@:3}" >out.txt
  grep -q '"type":"ToolFailed".*"internal_error"' out.txt
  if grep hunter2 out.txt; then exit 1; fi
}

use_installed() {
  local wire=$1/bin/wire url=
  sed '1,/^AG-UI:$/d' out.txt | "$wire" check - --format json | grep -q '"valid": *true'
  "$wire" observe "$WIRE_SHARED/recordings/axio/tool-streaming.jsonl" | "$wire" check -
  "$wire" suite -- "$wire" adapter | tail -n 3

  echo 'ada stranger-token' >tokens.txt
  : >serve.txt
  "$wire" serve --listen 127.0.0.1:0 --tokens tokens.txt --key-file id-key >serve.txt 2>serve.log &
  server=$!
  for _ in $(seq 100); do
    url=$(sed -n 's/^listening on //p' serve.txt)
    [ -z "$url" ] || break
    sleep 0.1
  done
  curl -fsS --max-time 60 "$url/agui" -H 'Authorization: Bearer stranger-token' \
    -H 'Content-Type: application/json' -d '{"threadId":"t","runId":"r","messages":[]}' | "$wire" check -
  kill "$server"
  wait "$server" || true
  server=
}

echo "From the packed crates"
quick_start from-crates "\"$version\"" --config "$scratch/packed.toml"
cp "$checkout/Cargo.lock" "$scratch"/crates/wire-cli-*/
(cd "$scratch"/crates/wire-cli-* && cargo metadata -q --format-version 1 --config "$scratch/packed.toml" >/dev/null)
cargo install -q --debug --locked --root "$scratch/packed" --config "$scratch/packed.toml" --path "$scratch"/crates/wire-cli-*
use_installed "$scratch/packed"

echo "From a git URL"
git init -q -b main "$scratch/wire"
git -C "$checkout" archive HEAD | tar -x -C "$scratch/wire"
git -C "$scratch/wire" add -A
git -C "$scratch/wire" -c user.name=check -c user.email=check@localhost commit -qm "Copy the checkout"
quick_start from-git "{ git = \"file://$scratch/wire\" }"
cargo install -q --debug --locked --root "$scratch/cloned" --git "file://$scratch/wire" wire-cli
use_installed "$scratch/cloned"
