# Copy to .github/workflows/storage.yml. The runner needs the suite installed and the storage
# mounted at AI_DIR. Commit a good run's result.json as baseline/result.json.
name: storage
on:
  workflow_dispatch:
  schedule:
    - cron: "0 2 * * *"
concurrency: storage
permissions:
  contents: read
defaults:
  run:
    shell: bash
jobs:
  workload:
    runs-on: [self-hosted, storage]
    timeout-minutes: 720
    env:
      AI_DIR: /mnt/test
      JOB: unet3d
    steps:
      - uses: actions/checkout@v4
      - run: fio-ai doctor --dir "$AI_DIR"
      - run: fio-ai run "$JOB" --dir "$AI_DIR" --accelerators 8 --repeat 3 --out results
      - if: ${{ !cancelled() && hashFiles('results/summary.md') != '' }}
        run: cat results/summary.md >>"$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() && hashFiles('baseline/result.json') != '' }}
        run: fio-ai compare baseline results --markdown | tee -a "$GITHUB_STEP_SUMMARY"
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: storage-results
          path: results
