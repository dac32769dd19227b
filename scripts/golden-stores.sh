#!/usr/bin/env bash
# Makes the golden stores of a release, with the command as it was at that commit.
#   scripts/golden-stores.sh COMMIT [FOLDER]
#
# A server gets a call that waits for an approval, a run that is in the middle of
# a call, and a run that is queued behind it. Then it is killed. The same command
# then finishes the three runs, and what their tools wrote is kept as the ledger
# that later versions must write too.
#
# It needs Linux with bubblewrap, curl, jq and PostgreSQL.
set -euo pipefail
cd "$(dirname "$0")/.."
commit=$(git rev-parse --short=7 "${1:?usage: scripts/golden-stores.sh COMMIT [FOLDER]}^{commit}")
golden=$PWD/cmd/compose/testdata/golden
out=$golden/${2:-$commit}
work=$(mktemp -d)
chmod 755 "$work" # PostgreSQL may run as another user
PATH=$(compgen -G '/usr/lib/postgresql/*/bin' | tail -n 1):$PATH
port=${PORT:-18080}
database_port=${DATABASE_PORT:-15432}
export COMPOSE_TOKEN=golden-golden-golden-golden-golden
server=

as_postgres() {
  if [ "$(id -u)" = 0 ]; then runuser -u postgres -- "$@"; else "$@"; fi
}

clean_up() {
  [ -z "$server" ] || kill_server
  as_postgres pg_ctl --pgdata "$work/postgres" --mode immediate --silent stop || true
  rm -rf "$work"
}

# await COMMAND... repeats a command until it succeeds, for at most a minute.
await() {
  for _ in $(seq 600); do
    "$@" >/dev/null 2>&1 && return
    sleep 0.1
  done
  echo "gave up waiting for: $*" >&2
  exit 1
}

# start_server STORE. The namespaces keep this machine's name, boot id and paths
# out of the store.
start_server() {
  bwrap --die-with-parent --unshare-uts --hostname golden --unshare-pid --as-pid-1 \
    --ro-bind / / --dev /dev --proc /proc --ro-bind "$work/boot_id" /proc/sys/kernel/random/boot_id \
    --bind "$work" /mnt --chdir /mnt --setenv HOME /mnt \
    ./compose serve specs --addr "127.0.0.1:$port" --workers 1 --store "$1" 2>>"$work/log" &
  server=$!
  await ask /healthz
}

is_down() { ! ask /healthz; }

kill_server() {
  kill -KILL "$server"
  wait "$server" 2>/dev/null || true
  server=
  await is_down
}

# ask PATH [BODY]
ask() {
  curl --silent --show-error --fail --header "Authorization: Bearer $COMPOSE_TOKEN" ${2:+--json "$2"} "http://127.0.0.1:$port$1"
}

# has_status SESSION STATUS
has_status() { ask "/v1/runs?session=$1" | jq --exit-status --arg want "$2" '.runs[0].status == $want'; }

# prompt NAME starts the session of that name, with the spec of that name and a picture.
prompt() {
  local picture=iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg==
  ask /v1/runs "$(jq --null-input --arg name "$1" --arg data $picture \
    '{spec: $name, session: $name, prompt: "Order 7.", attachments: [{name: "dot.png", media_type: "image/png", data: $data}]}')" >/dev/null
}

# approve NAME CALL
approve() {
  ask /v1/runs "$(jq --null-input --arg name "$1" --arg call "$2" \
    '{spec: $name, session: $name, deferred_tool_results: {approvals: {($call): true}}}')" >/dev/null
  await has_status "$1" succeeded
}

# interrupt STORE leaves the three runs unfinished.
interrupt() {
  rm -f "$work/specs/ledger"
  touch "$work/specs/hang"
  start_server "$1"
  prompt approval
  await has_status approval suspended
  prompt cut
  await test -s "$work/specs/ledger"
  prompt queued
  await has_status queued queued
  kill_server
}

# finish STORE LEDGER
finish() {
  rm "$work/specs/ledger" "$work/specs/hang"
  start_server "$1"
  await has_status queued succeeded
  await has_status cut suspended
  approve approval refund-1
  approve cut charge-1
  kill_server
  cp "$work/specs/ledger" "$2"
}

trap clean_up EXIT
mkdir -p "$out" "$work/source" "$work/postgres"
git archive "$commit" | tar -x -C "$work/source"
go build -C "$work/source" -o "$work/compose" ./cmd/compose
cp -r "$golden/specs" "$work/specs"
echo 00000000-0000-0000-0000-000000000000 >"$work/boot_id"
cd "$work"

interrupt sessions.db
./compose runs --store sessions.db >/dev/null # closing the store folds its log into the one file
install -m 644 sessions.db "$out/sqlite.db"
finish sessions.db "$out/sqlite.ledger"

[ "$(id -u)" != 0 ] || chown postgres postgres
as_postgres initdb --pgdata postgres --no-sync --auth trust --username postgres --encoding UTF8 --no-locale >/dev/null
as_postgres pg_ctl --pgdata "$work/postgres" --log postgres/log --wait --silent start \
  --options "-h 127.0.0.1 -p $database_port -c unix_socket_directories= -c timezone=UTC"
url="postgres://postgres@127.0.0.1:$database_port/postgres?sslmode=disable"
interrupt "$url"
# With INSERTs, and without psql's own commands, any driver can restore the dump.
pg_dump --inserts --no-owner --no-privileges "$url" | grep -v -e '^[\]' -e '^--' | cat --squeeze-blank >"$out/postgres.sql"
finish "$url" "$out/postgres.ledger"
