#!/usr/bin/env bash
# Makes the user guide's screenshots again. It needs a build and PyTorch, but no display and no GPU.
# Usage: docs/images/remake.sh [BUILD_FOLDER [PYTHON_WITH_PYTORCH]]
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
build=${1:-$root/build/default}
python=${2:-$root/.deps/torch/bin/python}
samples=$root/samples

# A home of its own keeps the user's settings and runs out of the pictures.
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export XDG_CONFIG_HOME=$scratch XDG_DATA_HOME=$scratch QT_QPA_PLATFORM=offscreen QT_FONT_DPI=96 TZ=UTC

shot() {
    "$build/bin/fuselens-gui" --screenshot "$root/docs/images/$1.png" --size "1366x${height:-768}" --theme light "${@:2}"
}

height=830 shot window "$samples/recorded/pad_sum_on_h100.json" --show compiler=nvfuser,cut=0
shot folder "$samples/findings"
shot step "$samples/training_step.py" --python "$python" --theme dark --show step
shot experiment "$samples/findings/mixed_layouts.py" --show try,tensors
