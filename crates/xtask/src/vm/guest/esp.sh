#!/bin/bash
# The kernel's ESP carries the traffic of two real nodes, and goes on and off without a loss.
# shellcheck source-path=SCRIPTDIR
source "${0%/*}/common.sh"
source "${0%/*}/traffic.sh"

# switch MODE [ENCAPSULATION]
switch() {
  jq -n --arg mode "$1" --arg form "${2:-}" '{spec: {defaultNetwork: {ovnKubernetesConfig: {ipsecConfig: {
    mode: $mode, full: (if $form == "" then null else {encapsulation: $form} end)
  }}}}}' >patch.json
  oc patch networks.operator.openshift.io cluster --type=merge --patch-file=patch.json >/dev/null
  await clusteroperator/network .status.extension.ipsec.inEffect "$1"
  await clusteroperator/network .status.extension.ipsec.isSettled true
  say "the mode is $*"
}

capture() {
  start_capture "$supervisor" "${address1%.*}"
}

# The SPIs of the node's associations that have carried a packet.
used_associations() {
  inside "$1" ip -s xfrm state | awk '$1 == "proto" { spi = $4 } /^[ \t]*[1-9][0-9]*\(bytes\)/ { print spi }'
}

# uses_new_associations PID OLD
uses_new_associations() {
  [[ $(used_associations "$1" | grep -cvxF "$2") == 2 ]]
}

expect_kernel_carries() {
  local node
  for node in "$node1" "$node2"; do
    expect "the kernel has an AES-GCM association each way" "$(inside "$node" ip xfrm state | grep -c 'rfc4106(gcm(aes))')" 2
    expect "both have carried packets" "$(used_associations "$node" | wc -l)" 2
    expect "strongSwan has no link of its own" "$(inside "$node" ip -brief link | sed -n /ipsec0/p)" ""
  done
}

expect_nothing_left() {
  local node
  expect "no daemon is left" "$(pgrep charon || true)" ""
  for node in "$node1" "$node2"; do
    expect "nor an association or a policy" "$(inside "$node" sh -c 'ip xfrm state; ip xfrm policy' | sed -n /^src/p)" ""
    expect "nor a table" "$(inside "$node" nft list tables | sed -n /garboard_ipsec/p)" ""
  done
}

serves() {
  [[ $(inside "$1" curl -sm 5 "http://$2/hostname") == server-2 ]]
}

expect_services_work() {
  serves "$pod1" "$service:8080" || fail "a pod does not reach a Service on the other node"
  serves "$node1" "$service:8080" || fail "a node does not reach a Service on the other node"
  serves 1 "$address1:$web_port" || fail "the host does not reach a NodePort whose pod is on the other node"
  say "ok: a Service answers a pod, a node, and the host through the other node's NodePort"
}

up --nodes 2
oc delete pod,service -l 'name in (server-1, server-2)' >/dev/null
{
  pod server-1 node-1 {} 'exec httpd -f -p 8080 -h /etc'
  pod server-2 node-2 {} 'exec httpd -f -p 8080 -h /etc'
  jq -n '{name: "server-2"} as $name | {apiVersion: "v1", kind: "Service", metadata: ($name + {labels: $name}), spec: {
    type: "NodePort", selector: $name, ports: [{name: "web", port: 8080}, {name: "transfer", port: 9000}]
  }}'
} | oc create -f - >/dev/null
await pod/server-1 .status.phase Running
await pod/server-2 .status.phase Running
pod1=$(process_of server-1 httpd) pod2=$(process_of server-2 httpd)
read -r supervisor node1 node2 address1 address2 < <(garboard status -o json |
  jq -r '[(.processes | INDEX(.name) | .supervisor, .["node-1"], .["node-2"] | .pid), .nodes[].address] | @tsv')
read -r ip1 ip2 service web_port transfer_port < <(oc get pod/server-1 pod/server-2 service/server-2 -o json |
  jq -r '.items | [.[0, 1].status.podIP, (.[2].spec | .clusterIP, .ports[].nodePort)] | @tsv')
eventually serves "$pod1" "$service:8080"

start_pings pod-to-pod "$pod1" "$ip2" 1400
start_pings fragments "$pod2" "$ip1" 3000
start_pings node-to-pod "$node2" "$ip1" 100
start_pings pod-to-node "$pod1" "$address2" 100
start_transfer pod-to-pod "$pod2" "$pod1" "$ip1" 9000
start_transfer node-to-node "$node1" "$node2" "$address2" 9000
start_transfer host-to-node-port 1 "$pod2" "$address1" "$transfer_port"
capture
expect_clear "before"

switch Full
capture
expect_kernel_carries
expect_services_work
old=$(used_associations "$node1")
swanctl --rekey --child pods --uri "unix:///proc/$node1/root/run/garboard-ipsec/charon.vici" &>/dev/null
eventually uses_new_associations "$node1" "$old"
say "ok: the keys are replaced"
expect_encrypted "under Full" esp

switch Disabled
expect_nothing_left
capture
expect_clear "after"
expect_no_ping_lost
expect_transfers_whole

switch Full Always
capture
expect_kernel_carries
expect_services_work
old=$(used_associations "$node1")
kill -KILL "$(pgrep --ns "$node1" --nslist net charon)"
eventually uses_new_associations "$node1" "$old"
say "ok: a killed daemon's associations are replaced"
expect_encrypted "wrapped in UDP, and through a killed daemon" 'udp port 22450'

switch Disabled
expect_nothing_left
await_answers
