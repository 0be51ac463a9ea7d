# shellcheck shell=bash
# What the stories share. Times are by the guest's clock.
set -Eeuo pipefail
shopt -s inherit_errexit

PATIENCE=300
cd "$(mktemp -d)"
trap 'echo "FAILED: ${BASH_SOURCE[0]##*/}:$LINENO: $BASH_COMMAND" >&2' ERR
trap finish EXIT

finish() {
  local status=$? job
  for job in $(jobs -p); do kill "$job" 2>/dev/null || true; done
  ((status == 0)) || [[ -e $JOB.next && $(systemctl is-system-running) == stopping ]] || keep_logs
}

keep_logs() {
  mkdir -p "$JOB.logs"
  journalctl --no-pager >"$JOB.logs/journal"
  cp -r ~/.local/state/garboard/clusters/default/logs/. "$JOB.logs" 2>/dev/null || true
}

say() {
  printf '%4d s  %s\n' "$SECONDS" "$*"
}

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

# expect WHAT ACTUAL WANTED
expect() {
  [[ $2 == "$3" ]] || fail "$1: got '$2', wanted '$3'"
  say "ok: $1"
}

# eventually COMMAND…
eventually() {
  local deadline=$((SECONDS + PATIENCE))
  until "$@"; do
    ((SECONDS < deadline)) || fail "still not so after $PATIENCE s: $*"
    sleep 1
  done
}

# await OBJECT JSONPATH VALUE. It watches, since each start of oc is costly.
await() {
  oc wait "$1" --for="jsonpath={$2}=$3" --timeout="${PATIENCE}s" >/dev/null && return
  oc get "$1" -o yaml >&2
  fail "$2 of $1 is not $3"
}

# up [FLAG…]
up() {
  local status=0
  garboard up "$@" --timeout 15m >up.log 2>&1 || status=$?
  eval "$(garboard env)"
  ((status == 0)) || fail "$(<up.log)"
  say "the cluster is up"
}

# pod NAME NODE LIMITS COMMAND prints a manifest. LIMITS is JSON.
pod() {
  jq -n --arg name "$1" --arg node "$2" --argjson limits "$3" --arg command "$4" '{
    apiVersion: "v1", kind: "Pod", metadata: {name: $name, labels: {name: $name}},
    spec: {
      nodeName: $node, restartPolicy: "Never", terminationGracePeriodSeconds: 0,
      containers: [{
        name: "c", image: "garboard.local/busybox:local", command: ["sh", "-c", $command], resources: {limits: $limits}
      }]
    }
  }'
}

# process_of POD PROGRAM
process_of() {
  local pid
  for pid in $(pgrep -x "$2"); do
    [[ $(<"/proc/$pid/root/etc/hostname") != "$1" ]] || { echo "$pid" && return; }
  done
  fail "$1 runs no $2"
}
