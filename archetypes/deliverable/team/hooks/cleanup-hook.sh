#!/usr/bin/env bash
# Removes the deliverable, its summary and the fragments that it was made from.
set -euo pipefail

rm -f -- deliverable.json SCAN_SUMMARY.md

# Unlike a glob, find does not follow raw if it is a link to somewhere else.
if [[ -d raw ]]; then
  find raw -mindepth 1 -delete
fi
