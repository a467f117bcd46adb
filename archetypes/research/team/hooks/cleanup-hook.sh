#!/usr/bin/env bash
# Removes the findings and the report. Anything else under research/ stays.
set -euo pipefail

# A link would lead the removal out of the workspace.
if [[ ! -L research ]]; then
  rm -f -- research/findings.json research/REPORT.md
fi
