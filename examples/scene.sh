# shellcheck shell=bash
# What the examples share: a scratch directory, a publisher, and a way to act as each party.
set -euo pipefail

SWORN=$(realpath "$(command -v "${SWORN:-sworn}")")
scratch=$(mktemp -d)
cd "$scratch"
unset SWORN_DATA SWORN_SERVER SWORN_TOKEN
export XDG_STATE_HOME=$scratch/state

"$SWORN" serve --data pub --listen 0 2>serve.log &
trap 'kill $!; wait $!; rm -rf "$scratch"' EXIT
until url=$(grep -so 'http://[0-9.:]*' serve.log); do sleep 0.05; done
SWORN_KEY=$("$SWORN" key --data pub)
export SWORN_KEY

# Runs statements as the owner.
owner() { "$SWORN" sql --data pub "$1"; }

# Creates a user, and keeps its token.
hire() { owner "CREATE USER $1" >"$1.token"; }

# as USER COMMAND…: runs a command through the publisher, and shows a refusal's rule.
as() {
    local status=0
    "$SWORN" "${@:2}" --server "$url" --token "$(cat "$1.token")" 2>message || status=$?
    if ((status == 5)); then grep -o 'refused by the rule [a-z_]*' message; else cat message >&2; return "$status"; fi
}

say() { printf '\n# %s\n' "$*"; }
