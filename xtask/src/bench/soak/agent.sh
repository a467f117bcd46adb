#!/bin/sh
# The scripted agent. It notes all that it does in the ledger, and goes wrong in the way that its team's name says.
set -eu
team=$METASQUAD_TEAM
way=${team%-*}
number=${team##*-}
pair=$((number / 2))
folder=src/$((number / 32))
ledger=${LEDGER:?}/teams/$team

# Appends a line to one of the team's files in the ledger, and sets `count` to the number of lines in that file.
note() {
    echo "$2" >>"$ledger.$1"
    count=0
    while read -r _; do count=$((count + 1)); done <"$ledger.$1"
}

write() {
    echo "$2" >"$1"
    note writes "$1:$2"
}

call_model() {
    note calls "$METASQUAD_RUN"
    echo "{\"type\": \"usage\", \"model\": \"scripted\", \"output_tokens\": 100, \"cost_usd\": ${CALL_CENTS}e-2}"
}

was_told() {
    grep --quiet --recursive "$1" "$METASQUAD_PROMPT_FILE" .squad/signals/inbox
}

hit_usage_limit() {
    echo $(($(date +%s) + 2)) >"$ledger.reset"
    echo "Usage limit reached. Try again in 2 seconds"
    exit 1
}

exec 9>"$ledger.lock"
flock --nonblock 9 || note overlaps "$METASQUAD_RUN"
note starts "$METASQUAD_RUN"
start=$count
# Failing a start that comes before the limit has lifted makes the team's count of starts wrong.
[ ! -e "$ledger.reset" ] || [ "$(date +%s)" -ge "$(cat "$ledger.reset")" ] || exit 1
metasquad report --state implementing
mkdir -p "$folder" shared
write "$folder/$team.$start.txt" "Start $start was in run $METASQUAD_RUN"

if [ "$way:$start" = orphaned:1 ]; then
    # A confined process may be unable to signal its parent, so the benchmark does that.
    echo "$PPID" >"$LEDGER/orphans/$team"
    exec sleep 86400
fi
call_model

port=$number
case "$way:$start" in
crashes:[12] | hopeless:*) exit 1 ;;
hangs:1) exec sleep 86400 ;;
loops:1) while echo "Retrying"; do sleep 0.5; done ;;
limited:1 | clashes:2) hit_usage_limit ;;
spendthrift:1)
    call_model
    exit 1
    ;;
spendthrift:*)
    while true; do
        call_model
        # The call after the limit is slow, so that a busy machine has time to stop it.
        if [ $((count * CALL_CENTS)) -lt "$BUDGET_CENTS" ]; then sleep 0.2; else sleep 60; fi
    done
    ;;
mistaken:*) was_told "check has refused" || port=none ;;
liar:*) port=none ;;
conflicts:*)
    if was_told "conflicts with"; then
        git merge --quiet --strategy-option=theirs --no-edit main
        echo "$team" >>"shared/$pair.txt"
    else
        write "shared/$pair.txt" "$team"
    fi
    ;;
stubborn:*) write "shared/$pair.txt" "$team" ;;
clashes:*) was_told "work together with what has landed" || port=pair-$pair ;;
incompatible:*) port=pair-$pair ;;
esac
write "$folder/$team.conf" "port $port"
git add --all
git commit --quiet --message "Give $team a port"
metasquad report --state testing
metasquad report --state complete
