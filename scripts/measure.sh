#!/usr/bin/env bash
# Takes the timing figures of docs/performance.md. Run it on a machine that does nothing else.
#
#   scripts/measure.sh FOLDER [PART...]
#
# It builds everything first, and then runs the parts one after another. Each leaves its tables in
# FOLDER/PART.md, in the form that the page has, and its own output in FOLDER/PART.log.
set -euo pipefail
all=(agents postgres fanout sessions flows serving sleepers ratelimit inbox knowledge large)

# define says what a part runs: some trials of bench/, or a package's tests with some flags.
define() {
  rows='' package='' flags=()
  case $1 in
    agents) rows=turn10,turn100,turn500,memory,delta,resume,process,command ;;
    postgres) rows=steps1,steps64,queued ;;
    fanout) rows=fanout ;;
    sessions) rows=long,compacted,photos ;;
    flows) benchmark worker 'FlowItem/(sequence|wait)|FlowAnswer' ;;
    serving) benchmark cmd/compose 'ServeStreams|ServeThroughput' ;;
    sleepers) benchmark cmd/compose ServeSleepers ;;
    ratelimit) benchmark worker HealthySpec ;;
    inbox) package=server flags=(-test.run MeasureInbox -test.v -waiting 10000) ;;
    knowledge) benchmark layers/knowledge/internal/index 'Build/^(10000|100000)$|Large/^(start|query)$|Vectors' ;;
    large) benchmark cmd/compose Proportion ;;
    *)
      echo "$0: there is no part \"$1\"" >&2
      usage
      ;;
  esac
}

benchmark() {
  package=$1
  flags=(-test.run '^$' -test.bench "$2" -test.benchtime 1x)
}

usage() {
  echo "usage: $0 FOLDER [PART...], where a part is one of: ${all[*]}" >&2
  exit 2
}

build() {
  if [[ $rows ]]; then
    CGO_ENABLED=0 go build -C "$root/bench" -o "$bin/bench" .
    (cd "$root/bench" && "$bin/bench" -rows "$rows" -build)
  elif [[ ! -e $bin/$package.test ]]; then
    go test -C "$root" -c -o "$bin/$package.test" "./$package"
  fi
}

# measure writes a part's tables to its output, and all else to a log.
measure() {
  local part=$1 log=$out/$1.log before
  if [[ $rows ]]; then
    (cd "$root/bench" && "$bin/bench" -rows "$rows" -rounds 3 2>"$log")
    return
  fi
  before=$(load)
  (cd "$root/$package" && "$bin/$package.test" -test.timeout 20m "${flags[@]}" &>"$log") || return
  awk -v part="$part" -f "$root/scripts/measure/fill.awk" "$log" "$root/scripts/measure/tables.md" || return
  echo "Load average $before before and $(load) after."
}

load() { cut -d ' ' -f 1 /proc/loadavg; }

[[ $# -gt 0 && $1 != -* && " ${all[*]} " != *" $1 "* ]] || usage
root=$(cd "$(dirname "$0")/.." && pwd)
out=$(realpath -m "$1")
shift
parts=("${@:-${all[@]}}")
for part in "${parts[@]}"; do
  define "$part"
done
mkdir -p "$out"
bin=$(mktemp -d)
trap 'rm -rf "$bin"' EXIT

for part in "${parts[@]}"; do
  define "$part"
  build
done

status=0
for part in "${parts[@]}"; do
  define "$part"
  began=$SECONDS
  if measure "$part" >"$out/$part.md"; then
    echo "$part took $((SECONDS - began)) s"
  else
    echo "$part FAILED after $((SECONDS - began)) s; see $out/$part.log"
    status=1
  fi
done
exit $status
