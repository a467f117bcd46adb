#!/usr/bin/env bash
# Removes the ledger and the derived data. The input stays: it may be the only copy.
set -euo pipefail

rm -f -- .squad/state/pipeline.json

# A link would lead the removal out of the workspace.
if [[ ! -L pipeline-data ]]; then
  rm -rf -- pipeline-data/staging pipeline-data/output
fi
