#!/bin/bash
# A pod's limits are in force, and `down` leaves no cgroup.
# shellcheck source-path=SCRIPTDIR
source "${0%/*}/common.sh"

counter() {
  awk -v key="$1" '$1 == key { print $2 }' "$group/cpu.stat"
}

# shellcheck disable=SC2119 # A new cluster gets one node, and that of `esp` keeps its two.
up
expect "status says that limits are enforced" "$(garboard status -o json | jq .limitsEnforced)" true

{
  pod within node-1 '{"memory": "32Mi"}' 'dd if=/dev/zero of=/dev/null bs=16M count=1'
  pod over node-1 '{"memory": "32Mi"}' 'sleep 2; dd if=/dev/zero of=/dev/null bs=64M count=1'
  pod busy node-1 '{"memory": "32Mi", "cpu": "200m"}' 'exec yes >/dev/null'
} | oc create -f - >/dev/null
await pod/within .status.phase Succeeded
say "ok: a pod that takes 16 of its 32 MiB succeeds"
await pod/over .status.phase Failed
ending=$(oc get pod over -o json | jq -r '.status.containerStatuses[0].state.terminated | "\(.reason) \(.exitCode)"')
expect "a pod that takes 64 MiB is killed" "$ending" "OOMKilled 137"

await pod/busy .status.phase Running
busy=$(process_of busy yes)
group=/sys/fs/cgroup$(cut -d: -f3 "/proc/$busy/cgroup")
[[ $group == /sys/fs/cgroup/garboard*/kubepods/* ]] || fail "the pod is in $group"
# On a reload systemd takes back the controllers that none of its units needs, if it can.
systemctl daemon-reload
limits=$'33554432\n20000 100000'
expect "the kernel has the limits" "$(cat "$group/memory.max" "$group/cpu.max")" "$limits"
expect "the container sees them" "$(oc exec busy -- cat /sys/fs/cgroup/memory.max /sys/fs/cgroup/cpu.max)" "$limits"
expect "the pod's processes are limited" "$(<"$group/../pids.max")" 4096

began=${EPOCHREALTIME/./} used=$(counter usage_usec) throttled=$(counter nr_throttled)
sleep 10
millicores=$((($(counter usage_usec) - used) * 1000 / (${EPOCHREALTIME/./} - began)))
throttled=$(($(counter nr_throttled) - throttled))
expect "a busy loop gets ${millicores}m of its 200m, and is throttled $throttled times in 10 s" \
  $((millicores >= 100 && millicores <= 220 && throttled > 0)) 1

garboard down >/dev/null
expect "down leaves no cgroup" "$(find /sys/fs/cgroup -name 'garboard*' -o -name 'kubepods*')" ""
expect "nor a process" "$(ps -eo comm | sed -En '/garboard|kube|containerd|etcd|^yes$/p')" ""
expect "nor a link or a table" "$({ ip -brief link && nft list tables; } | sed -n /garboard/p)" ""
garboard down --delete >/dev/null
