#!/usr/bin/env bash
# Removes the deliverable, its summary and the fragments that it was made from.
set -euo pipefail

rm -f -- "${METASQUAD_DELIVERABLE:-deliverable.json}" SCAN_SUMMARY.md

# Unlike a glob, find does not follow raw if it is a link to somewhere else.
if [[ -d raw ]]; then
  find raw -mindepth 1 ! -type d -print0 | while IFS= read -r -d '' file; do
    # What the repository had there before the team started is no fragment.
    if [[ -z ${METASQUAD_START_COMMIT:-} ]] || ! git cat-file -e "$METASQUAD_START_COMMIT:$file" 2>/dev/null; then
      rm -f -- "$file"
    fi
  done
  find raw -mindepth 1 -type d -empty -delete
fi
