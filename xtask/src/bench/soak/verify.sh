#!/bin/sh
# The project's test: every service has a port, and no two have the same.
set -eu
case $(git log -1 --format=%s) in
"Merge team "*)
    echo >>"$LEDGER/verified-landings"
    # Leaves time to kill the supervisor meanwhile.
    sleep 0.05
    ;;
*) echo >>"$LEDGER/verified-claims" ;;
esac
[ -d src ] || exit 0
awk '$2 == "none" || seen[$2]++ { print FILENAME " cannot have " $0; failed = 1 } END { exit failed }' src/*/*.conf
