#!/usr/bin/env bash
# `wire observe` on live runs of the latest a13n-harness, with planted secrets.
# shellcheck source=.ci/tools.sh
source "$(dirname "$0")/../tools.sh"
need_python
need_wire

PYTHONPATH=examples/python python -B -m interop.observer.a13n_leaks
