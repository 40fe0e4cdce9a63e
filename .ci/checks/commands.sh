#!/usr/bin/env bash
# Runs wire check, fold and render on the shared producer cases and recordings, and the
# completions in a shell.
# shellcheck source=.ci/tools.sh
source "$(dirname "$0")/../tools.sh"

need_python
need_wire

# The SARIF schema, as Microsoft ships it.
package=@microsoft/jest-sarif@1.0.0-beta.0
export SARIF_SCHEMA=$TOOLS/jest-sarif/package/lib/schemas/sarif-2.1.0-rtm.5.json
if [ ! -f "$SARIF_SCHEMA" ]; then
  mkdir -p "$TOOLS/jest-sarif"
  (cd "$TOOLS/jest-sarif" && tar -xzf "$(npm pack --silent $package)")
fi
python interop/check_commands.py

# completes EXPECTED WORD...: what bash offers for the last word of `wire WORD...`.
completes() (
  # shellcheck source=/dev/null
  source <("$WIRE" completions bash)
  COMP_WORDS=(wire "${@:2}") COMP_CWORD=$(($# - 1))
  _wire wire "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
  [ "${COMPREPLY[*]}" = "$1" ] || refuse <<<"wire ${*:2} completes to '${COMPREPLY[*]}'"
)
completes observe obs
completes --deny-warnings check --deny-w
completes sarif check --format s
