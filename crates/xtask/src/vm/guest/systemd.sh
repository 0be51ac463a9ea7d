#!/bin/bash
# The agent configures the guest itself, under systemd. The argument names the chapter, as a reboot ends the script.
# shellcheck source-path=SCRIPTDIR
source "${0%/*}/common.sh"

SAID='.metadata.annotations.machineconfiguration\.openshift\.io'
STATE=/var/lib/story
# With a policy, without one, and one that Debian came with.
LISTED=/etc/story/greeting UNLISTED=/etc/story/other ORIGINAL=/etc/issue

# The cluster is on the host, behind the one address that QEMU forwards.
connect() {
  ip address replace 10.0.2.15/24 dev eth0
  ip link set eth0 up
  export KUBECONFIG=$PWD/kubeconfig
  cp /mnt/jobs/kubeconfig "$KUBECONFIG"
  oc config view --raw -o json |
    jq '.clusters[].cluster += {server: "https://10.0.2.100:6443", "tls-server-name": "localhost"}' >forwarded
  mv forwarded "$KUBECONFIG"
}

# The guest has no kubelet, so this says what one would.
report_as_kubelet() {
  while true; do
    jq -n --arg boot "$(</proc/sys/kernel/random/boot_id)" '{status: {
      nodeInfo: {bootID: $boot}, conditions: [{type: "Ready", status: "True", lastHeartbeatTime: (now | todate)}]
    }}' >status
    oc patch node guest --subresource=status --type=merge --patch-file=status >/dev/null || true
    sleep 10
  done
}

install_agent() {
  mkdir -p $STATE
  jq '.users[].user += {as: "system:node:guest", "as-groups": ["system:nodes"]}' "$KUBECONFIG" >$STATE/kubeconfig
  cat >/etc/systemd/system/agent.service <<EOF
[Service]
ExecStartPre=/opt/programs/garboard run node --root / --recover-only
ExecStart=/opt/programs/garboard run node --root / --node guest --kubeconfig $STATE/kubeconfig
Restart=always
KillMode=process
[Install]
WantedBy=multi-user.target
EOF
  systemctl enable --now --quiet agent.service
}

# configure GREETING UNIT_VERSION [OTHER]
configure() {
  local unit="[Service]
ExecStart=sh -c 'echo \$\$(cat $LISTED) $2 >/run/greeting; exec sleep infinity'
[Install]
WantedBy=multi-user.target"
  jq -n --arg unit "$unit" --args '{
    apiVersion: "machineconfiguration.openshift.io/v1", kind: "MachineConfig",
    metadata: {name: "50-story", labels: {"machineconfiguration.openshift.io/role": "worker"}},
    spec: {config: {
      ignition: {version: "3.5.0"},
      storage: {files: [$ARGS.positional[] | split("=") | {path: .[0], contents: {source: "data:,\(.[1])"}}]},
      systemd: {units: [{name: "greeter.service", enabled: true, contents: $unit}]}
    }}
  }' "$LISTED=$1" "$ORIGINAL=replaced" ${3:+"$UNLISTED=$3"} | oc apply -f - >/dev/null
}

greets() {
  [[ -e /run/greeting && $(</run/greeting) == "$1" ]]
}

await_done() {
  await node/guest "$SAID/currentConfig" "$(jq -r .metadata.name /etc/machine-config-daemon/currentconfig)"
  await node/guest "$SAID/state" Done
}

# expect_reboot CHAPTER COMMAND…
expect_reboot() {
  cp /proc/sys/kernel/random/boot_id $STATE/boot
  echo "story systemd $1" >"$JOB.next"
  "${@:2}"
  say "waiting for the agent to reboot the guest"
  sleep "$PATIENCE"
  fail "the guest has not rebooted"
}

resume() {
  [[ $(</proc/sys/kernel/random/boot_id) != "$(<$STATE/boot)" ]] || fail "this is still the same boot"
  systemctl is-system-running --wait >/dev/null || fail "$(systemctl --failed)"
  say "ok: the guest has rebooted"
}

expect_update_finished() {
  connect
  await node/guest "$SAID/state" Working
  say "ok: the node is not done until its kubelet has reported the new boot"
  report_as_kubelet &
  await_done
  await machineconfigpool/worker .status.readyMachineCount 1
  expect "the update is done, and no step has failed" \
    "$(oc get events -o json | jq -r '.items[] | select(.reason | test("^Failed|Drift|NotInEffect")) | .message')" ""
}

apply_and_change() {
  # Another story's cluster would slow this one.
  garboard down >/dev/null
  connect
  jq -n --arg listed $LISTED --arg original $ORIGINAL '
    {type: "Restart", restart: {serviceName: "greeter.service"}} as $restart | {spec: {nodeDisruptionPolicy: {
      files: [{path: $listed, actions: [$restart]}, {path: $original, actions: [{type: "None"}]}],
      units: [{name: "greeter.service", actions: [$restart, {type: "DaemonReload"}]}]
    }}}' >patch.json
  oc patch machineconfiguration cluster --type=merge --patch-file=patch.json >/dev/null
  jq -n '{apiVersion: "v1", kind: "Node", metadata: {name: "guest", labels: {"node-role.kubernetes.io/worker": ""}}}' |
    oc create -f - >/dev/null
  report_as_kubelet &
  install_agent
  cp -p $ORIGINAL $STATE/original
  await node/guest "$SAID/state" Done

  configure hello 1
  eventually greets "hello 1"
  await_done
  expect "the files are written" "$(cat $LISTED $ORIGINAL)" helloreplaced
  expect "the unit is enabled" "$(systemctl is-enabled greeter)" enabled
  expect "and runs" "$(systemctl is-active greeter)" active

  configure again 1
  eventually greets "again 1"
  await_done
  say "ok: a change to its file restarts it"
  configure again 2
  eventually greets "again 2"
  await_done
  expect "a change to the unit is loaded before the restart" "$(systemctl show -P NeedDaemonReload greeter)" no

  expect_reboot remove configure again 2 present
}

remove() {
  resume
  expect "the file without a policy is written" "$(<$UNLISTED)" present
  eventually greets "again 2"
  say "ok: systemd has started the unit by itself"
  expect_update_finished
  expect_reboot check_removal oc delete machineconfig 50-story
}

check_removal() {
  resume
  expect "the unit is gone" "$(systemctl show -P LoadState greeter) $(systemctl show -P ActiveState greeter)" "not-found inactive"
  expect "so are its link, its files and their folder" "$(find /etc /run/ -name 'greet*' -o -name story)" ""
  expect "Debian's file is back" "$(stat -c '%a %U' $ORIGINAL; cat $ORIGINAL)" "$(stat -c '%a %U' $STATE/original; cat $STATE/original)"
  expect_update_finished
  systemctl disable --now --quiet agent.service
}

"${1:-apply_and_change}"
