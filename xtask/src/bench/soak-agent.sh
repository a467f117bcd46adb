#!/bin/sh
# A scripted agent for the soak. It notes each start outside its workspace, works, and then goes wrong in its team's way.
set -eu
ledger="$METASQUAD_ROOT/../ledger/$METASQUAD_TEAM"
exec 9>"$ledger.lock"
flock --nonblock 9 || echo "$METASQUAD_RUN" >>"$ledger.overlaps"
metasquad report --state implementing
echo "$METASQUAD_RUN" >"work-$METASQUAD_RUN.txt"
echo "$METASQUAD_RUN" >>"$ledger"

case "${METASQUAD_TEAM%-*}:$(wc -l <"$ledger")" in
crashes:[12] | hopeless:*) exit 1 ;;
hangs:1) sleep 600 ;;
loops:1) while echo "Retrying"; do sleep 0.5; done ;;
limited:1)
    echo "Usage limit reached. Try again in 3 seconds"
    exit 1
    ;;
orphaned:1)
    kill -9 "$PPID"
    sleep 600
    ;;
esac
git add --all
git commit --quiet --message "Finish"
metasquad report --state testing
metasquad report --state complete
