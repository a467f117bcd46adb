#!/usr/bin/env bash
# Removes the index and the list of gaps. The notes stay, for the next run to check.
set -euo pipefail

rm -f -- .squad/state/knowledge-gaps.json

# A link would lead the removal out of the workspace.
if [[ ! -L knowledge ]]; then
  rm -f -- knowledge/INDEX.md
fi
