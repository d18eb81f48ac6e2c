#!/usr/bin/env bash
# Makes the user guide's screenshots again. It needs a build, but no display and no GPU.
# Usage: docs/images/remake.sh [BUILD_FOLDER]
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
build=${1:-$root/build/default}
samples=$root/samples/benchmarks
recorded=$root/samples/recorded/recorded_on_h100.json

# A home of its own keeps the user's settings and runs out of the pictures.
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export XDG_CONFIG_HOME=$scratch XDG_DATA_HOME=$scratch QT_QPA_PLATFORM=offscreen QT_FONT_DPI=96 TZ=UTC

shot() {
    "$build/bin/fuselens-gui" --screenshot "$root/docs/images/$1.png" --size 1366x768 --theme light "${@:2}"
}

sed 's/fd\.ops\.rsqrt/fd.ops.rsqrtt/' "$samples/layer_norm.py" >"$scratch/layer_norm.py"

shot window "$recorded" --size 1600x960 --show line=13
shot cut "$recorded" --theme dark --show cut=0,check
shot layers "$samples/mlp_wide.py" --show ir
shot host "$recorded" --show open,host
shot compare "$samples/vit_gelu_inner.py" "$samples/vit_gelu_outer.py" --show compare
shot error "$scratch/layer_norm.py"
