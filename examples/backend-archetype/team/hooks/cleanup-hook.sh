#!/usr/bin/env bash
# Forgets the list of endpoints. Code and commits stay.
set -euo pipefail

rm -f -- .squad/state/endpoints.json
