# shellcheck shell=bash
need_python
need_debian /usr/bin/time time
cargo build -q --release --bin wire
export WIRE=$PWD/target/release/wire
