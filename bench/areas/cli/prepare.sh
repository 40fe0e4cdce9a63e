# shellcheck shell=bash
need_debian /usr/bin/time time
cargo build -q --release -p wire-cli
export WIRE=$PWD/target/release/wire
