#!/usr/bin/env bash
# Exports each script, builds the export with nvcc, runs its own check, and prints its time beside Fuselens's.
# It needs a GPU, and `fuselens` on PATH.
#
#   tests/benchmarks/exports.sh samples/benchmarks/*.py
set -uo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

build() {
    local folder
    folder=$1/$(basename "$2" .py)
    { fuselens export "$2" -o "$folder" && cmake -S "$folder" -B "$folder/build" && cmake --build "$folder/build" -j 2; } \
        >"$folder.log" 2>&1
}
export -f build
printf '%s\0' "$@" | xargs -0 -n 1 -P "$(nproc)" bash -c 'build "$@"' bash "$work" &
fuselens profile "$@" --against none --no-check --json --db "$work/runs.db" >"$work/reports"
wait

python3 - "$work" <<'PYTHON'
import json, pathlib, re, subprocess, sys

work = pathlib.Path(sys.argv[1])
text, decoder, good, count = (work / "reports").read_text().strip(), json.JSONDecoder(), 0, 0
print(f"{'workload':22} {'check':7} {'Fuselens, us':>12} {'export, us':>10} {'ratio':>6}")
while text:
    report, end = decoder.raw_decode(text)
    text, count = text[end:].lstrip(), count + 1
    name, ours = pathlib.Path(report["script_path"]).stem, report["fusions"][0]["time_us"]["fuselens"]
    program = work / name / "build/fusion"
    if not program.exists():
        print(f"{name:22} not built: {(work / f'{name}.log').read_text()[-600:]}", flush=True)
        continue
    run = subprocess.run([program], capture_output=True, text=True)
    time = re.search(r"^time: ([\d.]+) us", run.stdout, re.MULTILINE)
    theirs = float(time[1]) if time else float("nan")
    good += run.returncode == 0 and abs(theirs / ours - 1) <= 0.05
    verdict = "passed" if run.returncode == 0 else "FAILED"
    print(f"{name:22} {verdict:7} {ours:12.2f} {theirs:10.2f} {theirs / ours:6.3f}", flush=True)
    if run.returncode != 0:
        print(run.stdout[-400:], run.stderr[-400:])
print(f"{good} of {count} pass their check within 5% of Fuselens's time")
sys.exit(count == 0 or good < count)
PYTHON
