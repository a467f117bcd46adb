#!/usr/bin/env bash
# A reset runs this in the workspace, after taking a snapshot.
set -euo pipefail

rm -f -- .squad/state/TODO.md
