#!/usr/bin/env bash
# The regression gate as a Slurm job array. Run it with bash; it submits itself, once as the array of shards and once
# as the job that merges them, and waits for the verdict:
#
#   bash gate.sbatch SHARDS OUTPUT_FOLDER PATH... [OPTIONS of fuselens --batch]
#   SBATCH_GPUS=1 bash gate.sbatch 8 results suite --baseline baseline.json --require-gpu
#
# Choose the partition, GPUs and time limit with sbatch's own SBATCH_* variables. The scripts and the folder must be on
# a file system that the nodes share. The folder gets merged.db, with the run "gate", junit.xml and summary.md.
# The exit code is 0 only if every shard finished and every case passed.
#SBATCH --job-name=fuselens-gate
#SBATCH --ntasks=1
set -euo pipefail
fuselens=${FUSELENS:-fuselens}

case ${1:-} in
--as-shard)
    # Each shard has a database of its own, so nothing relies on the network file system's locks.
    exec "$fuselens" --batch "${@:3}" --shard "$SLURM_ARRAY_TASK_ID/$SLURM_ARRAY_TASK_COUNT" \
        --save gate --db "$2/shard-$SLURM_ARRAY_TASK_ID.db"
    ;;
--as-merge)
    "$fuselens" merge "$2"/shard-*.db -o "$2/merged.db"
    exec "$fuselens" history gate --db "$2/merged.db" --exit-code --junit "$2/junit.xml" --markdown "$2/summary.md"
    ;;
esac

if (($# < 3)) || [[ -e $2 ]]; then
    echo "usage: bash $0 SHARDS NEW_OUTPUT_FOLDER PATH... [OPTIONS]" >&2
    exit 2
fi
mkdir -p "$2"
shards=$(sbatch --parsable --array "1-$1" --output "$2/shard-%a.log" "$0" --as-shard "${@:2}")
# A shard that finds a regression exits with 1, so the merge follows any ending. It needs no GPU.
status=0
env -u SBATCH_GPUS -u SBATCH_GRES sbatch --quiet --wait --dependency "afterany:${shards%%;*}" --output "$2/merge.log" \
    "$0" --as-merge "$2" || status=$?
cat "$2/merge.log"
exit $status
