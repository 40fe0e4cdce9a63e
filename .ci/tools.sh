# shellcheck shell=bash
# Sourced by each check: moves to the checkout's root and offers installers for outside peers.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# Installed tools live here; set WIRE_TOOLS to share them between checkouts.
TOOLS=${WIRE_TOOLS:-$PWD/target/tools}
# Public test files that the project does not hold a copy of.
export WIRE_SHARED=${WIRE_SHARED:-$PWD/../shared}

# need_debian COMMAND PACKAGE: installs PACKAGE unless COMMAND exists.
need_debian() {
  command -v "$1" >/dev/null && return
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "$2" >/dev/null
}

# need_conda COMMAND VERSION: puts COMMAND from conda-forge's package of that name on PATH.
need_conda() {
  local prefix=$TOOLS/$1-$2
  [ -x "$prefix/bin/$1" ] || micromamba create -y -q -p "$prefix" -c conda-forge "$1=$2"
  export PATH=$prefix/bin:$PATH
}

# Installs the packages that package-lock.json pins.
need_node() {
  cmp -s package-lock.json node_modules/.installed && return
  npm ci --no-audit --no-fund --loglevel=error
  cp package-lock.json node_modules/.installed
}

# need_python [NAME]: puts Python 3.13 with the packages of interop/requirements[-NAME].txt first
# on PATH.
# shellcheck disable=SC2120 # NAME is optional.
need_python() {
  local name=requirements${1:+-$1}
  local prefix=$TOOLS/python-$name requirements=interop/$name.txt
  [ -x "$prefix/bin/python" ] || micromamba create -y -q -p "$prefix" -c conda-forge python=3.13 pip
  export PATH=$prefix/bin:$PATH
  # No telemetry, and no download of a13n's model catalog.
  export A13N_OFFICIAL_MODELS_AUTO_UPDATE=0 OTEL_SDK_DISABLED=true LOGFIRE_SEND_TO_LOGFIRE=false
  cmp -s "$requirements" "$prefix/installed.txt" && return
  # Nothing is resolved, so a package that lacks its pin fails here.
  python -m pip install -q --root-user-action=ignore --no-deps -r "$requirements"
  # interop/requirements.txt explains the accepted mismatches.
  refuse < <(python -m pip check 2>&1 | grep -Ev -e '^No broken requirements' \
    -e '^a13n-harness 1.9.0 has requirement (a13n-envd-client|a13n-logging|pydantic-ai-harness)' \
    -e '^pydantic-ai-harness 0.83.0 has requirement pydantic-ai-slim')
  cp "$requirements" "$prefix/installed.txt"
}

# Builds the command line as the tests do, and names it in WIRE.
need_wire() {
  cargo build -q --workspace --bins --examples
  export WIRE=$PWD/target/debug/wire
}

# Fails if stdin holds any complaints, and shows them.
refuse() {
  ! grep . >&2
}
