# The regression gate for a pull request: copy this to .github/workflows/. It expects the repro scripts in fusions/,
# Fuselens's source in fuselens/ (a submodule, say), and a committed baseline, which is made and renewed with
#
#   fuselens --batch fusions --no-gpu --save fusions/baseline.json
#
# A hosted runner has no GPU, so it makes the exact checks. On a runner of your own with a GPU, make the baseline
# there, and use --require-gpu in place of --no-gpu.
name: Fusion gate
on: pull_request
permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          submodules: true
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/ccache
            ~/.cache/fuselens
            ~/.cache/fuselens-build
          key: fuselens-${{ github.sha }}
          restore-keys: fuselens-
      - run: make -C fuselens install PREFIX="$RUNNER_TEMP/fuselens"
      - run: >
          "$RUNNER_TEMP/fuselens/bin/fuselens" --batch fusions --no-gpu --baseline fusions/baseline.json
          --junit gate.xml --markdown gate.md
      - if: always() && hashFiles('gate.md') != ''
        run: cat gate.md >> "$GITHUB_STEP_SUMMARY"
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: fusion-gate
          path: gate.xml
