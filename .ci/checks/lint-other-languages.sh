#!/usr/bin/env bash
# Lints the shell, Python and JavaScript, and type-checks the last two.
# shellcheck source=.ci/tools.sh
source "$(dirname "$0")/../tools.sh"
need_debian shellcheck shellcheck
need_python a13n-observer
observer_python=$(command -v python)
need_python
need_node

git ls-files -z '*.sh' .ci/run bench/run fuzz/run | xargs -0 shellcheck -x
ruff check .
ruff format --check .
# These import a13n's own observer, which has its own environment.
observer_files=(interop/adapters/a13n_{adapter,items}.py interop/observer/a13n_parity.py
  bench/areas/observe/reference.py)
git ls-files -z '*.py' "${observer_files[@]/#/:!}" | xargs -0 -r mypy
mypy --python-executable "$observer_python" --cache-dir .mypy_cache/observer "${observer_files[@]}"
npx eslint .
npx tsc
