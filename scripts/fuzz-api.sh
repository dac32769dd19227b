#!/usr/bin/env bash
# Checks a server of its own against the OpenAPI description, with schemathesis
# (pip install schemathesis). COMPOSE_STORE chooses the store; arguments go to schemathesis.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'kill "${server:-}" 2>/dev/null; wait; rm -rf "$work"' EXIT
cd "$work"

go build -C "$root" -o "$work/compose" ./cmd/compose
mkdir specs && cp "$root"/examples/compositions/{deploy,refunds}.yaml specs/
export COMPOSE_TOKEN=fuzz XDG_STATE_HOME=$work/state
./compose serve specs --addr 127.0.0.1:0 --accept-snapshots 2>log &
server=$!
touch log
until address=$(grep -oP 'msg=serving address=\K\S+' log); do
  kill -0 "$server" || { cat log; exit 1; }
  sleep 0.2
done

# The description is public, so it names no spec. Without names, no run would start.
curl -fsS "http://$address/openapi.json" | python3 -c '
import json, sys
description = json.load(sys.stdin)
description["components"]["schemas"]["RunRequest"]["properties"]["spec"]["enum"] = ["deploy", "refunds"]
json.dump(description, sys.stdout)' >openapi.json

# A request for a run, or a message, can fit its schema and still be wrong, such as an answer to no call.
cat >schemathesis.toml <<'END'
[[operations]]
include-operation-id = ["createRun", "sendMessage"]
checks.positive_data_acceptance.enabled = false
END

schemathesis run openapi.json --url "http://$address" -H "Authorization: Bearer $COMPOSE_TOKEN" "$@"
! grep -E 'level=ERROR|panic' log
