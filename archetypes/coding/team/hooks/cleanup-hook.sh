#!/usr/bin/env bash
# Forgets the last run's pull request and test results. Code and commits stay.
set -euo pipefail

rm -f -- .squad/pr-status.json .squad/state/test-results.json
