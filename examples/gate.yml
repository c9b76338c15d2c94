# Fails a pull request whose changes to data/ would damage the classifier.
# Copy this file to .github/workflows/ in the repository that holds your examples.
# newleaf's docs/how-to/gate-a-release.md explains it.
name: newleaf gate

on:
  pull_request:
    types: [opened, reopened, synchronize, labeled, unlabeled]

permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    defaults:
      run:
        shell: bash
    steps:
      # This is the pull request merged into its base branch, which is the first parent.
      - uses: actions/checkout@v5
        with:
          fetch-depth: 2
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
          cache: pip
      - name: Keep the encoder between runs
        uses: actions/cache@v4
        with:
          path: ~/.cache/huggingface
          key: encoder-${{ hashFiles('requirements.txt') }}

      # requirements.txt has the line: newleaf @ git+URL_OF_ITS_REPOSITORY@COMMIT
      - name: Install newleaf
        run: pip install -r requirements.txt

      - name: Train on the base branch's examples
        run: |
          git worktree add --quiet --detach "$RUNNER_TEMP/base" HEAD^1
          newleaf train "$RUNNER_TEMP/project" "$RUNNER_TEMP"/base/data/*

      # The label allow:CLASS on the pull request excuses damage to that class.
      - name: Train on the pull request's examples, and compare
        env:
          LABELS: ${{ join(github.event.pull_request.labels.*.name, ',') }}
        run: |
          allowed=()
          IFS=, read -ra labels <<< "$LABELS"
          for label in "${labels[@]}"; do
            if [[ $label == allow:* ]]; then allowed+=("--allow=${label#allow:}"); fi
          done
          # Indented, the output is shown as plain text in the run's summary.
          newleaf train "$RUNNER_TEMP/project" data/* "${allowed[@]}" --report "$RUNNER_TEMP/report.html" |
            sed 's/^/    /' | tee -a "$GITHUB_STEP_SUMMARY"

      - name: Keep the report
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: report
          path: ${{ runner.temp }}/report.html
