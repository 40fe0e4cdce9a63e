# shellcheck shell=bash
# shellcheck source=bench/areas/cli/prepare.sh
source bench/areas/cli/prepare.sh
