#!/usr/bin/env bash
# `wire observe` beside a13n's own observer and assembler, and the Python exporter.
# shellcheck source=.ci/tools.sh
source "$(dirname "$0")/../tools.sh"
need_python a13n-observer
need_wire

PYTHONPATH=examples/python python -B -m interop.observer.a13n_parity
