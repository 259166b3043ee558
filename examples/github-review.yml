# Save as .github/workflows/review.yml, and add the secret ANTHROPIC_API_KEY.
name: Review
on: pull_request

permissions:
  contents: read
  pull-requests: write
  security-events: write

jobs:
  review:
    # A fork's pull request gets no secrets.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.head.sha }}
          fetch-depth: 0
          persist-credentials: false

      - name: Install Moot
        env:
          # A repository variable: where you install Moot from, such as git+https://HOST/moot@COMMIT.
          SOURCE: ${{ vars.MOOT_SOURCE }}
        run: pipx install "$SOURCE"

      - name: Review the change
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          BASE: ${{ github.event.pull_request.base.sha }}
        run: moot review --diff "$BASE...HEAD" --fail-on high --budget 5 --yes --out "$RUNNER_TEMP/review"

      - name: Comment
        id: comment
        if: ${{ !cancelled() }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: gh pr comment "$NUMBER" --body-file "$RUNNER_TEMP/review/comment.md"

      - uses: github/codeql-action/upload-sarif@v3
        if: ${{ !cancelled() && steps.comment.outcome == 'success' }}
        with:
          sarif_file: ${{ runner.temp }}/review/findings.sarif
          ref: refs/pull/${{ github.event.pull_request.number }}/head
          sha: ${{ github.event.pull_request.head.sha }}
