# shellcheck shell=bash
# Traffic that notices a single lost packet, and a look at the wire.

MARKER=not-for-the-wire
# Only the first fragment of a datagram has its port.
TUNNELS='(esp or udp port 22450 or (udp and ip[6:2] & 0x1fff != 0))'

# inside PID COMMAND… runs it in that process's network namespace.
inside() {
  nsenter --net --target "$@"
}

# start_pings NAME PID ADDRESS BYTES sends 20 a second.
start_pings() {
  nsenter --net --target "$2" ping -n -i 0.05 -s $(($4 - 28)) -p "$(printf %s $MARKER | od -An -tx1 | tr -d ' ')" "$3" \
    >"$1.pings" &
}

answered() {
  sed -n 's/.* bytes from .*icmp_seq=\([0-9]*\) .* ms$/\1/p' "$1" | sort -nu
}

last_answered() {
  answered "$1" | tail -n 1
}

is_answered_past() {
  (($(last_answered "$1") + 0 > $2))
}

await_answers() {
  local file
  for file in *.pings; do
    eventually is_answered_past "$file" $(($(last_answered "$file") + 10))
  done
}

# A late answer is not a lost one.
expect_no_ping_lost() {
  local file sent lost
  await_answers
  for file in *.pings; do
    sent=$(last_answered "$file")
    sleep 1
    lost=$(seq "$sent" | awk 'NR == FNR { back[$1]; next } !($1 in back)' <(answered "$file") - | paste -s)
    expect "none of $sent pings is lost, ${file%.*}" "$lost" ""
  done
}

# start_transfer NAME FROM_PID TO_PID ADDRESS PORT keeps one TCP connection busy. It has to lead to port 9000.
start_transfer() {
  nsenter --net --target "$3" busybox nc -l -p 9000 -e sh -c "exec cat >$1.received" &
  eventually grep -qs ':2328 [0:]* 0A' "/proc/$3/net/tcp" "/proc/$3/net/tcp6"
  while [[ ! -e transfers.end ]]; do
    head -c 20000 /dev/urandom
    sleep 0.5
  done | tee "$1.sent" | inside "$2" bash -c "exec cat >/dev/tcp/$4/$5" && touch "$1.whole" &
  eventually test -s "$1.received"
}

expect_transfers_whole() {
  local file
  touch transfers.end
  for file in *.sent; do
    eventually test -e "${file%.*}.whole"
    eventually cmp -s "$file" "${file%.*}.received"
    say "ok: one connection has carried $(wc -c <"$file") bytes, ${file%.*}"
  done
}

# start_capture SUPERVISOR NETWORK records what crosses the hub's bridge between nodes. NETWORK is three octets.
start_capture() {
  local hub
  # The hub has no name and no process. The supervisor holds it open.
  for hub in "/proc/$1/fd/"*; do
    [[ $(readlink "$hub") == net:* ]] && nsenter --net="$hub" ip link show nodes &>/dev/null && break
  done
  rm -f capture
  nsenter --net="$hub" tcpdump -Z root -i nodes -s 160 -U -w capture "ip and not host $2.1 and not host $2.2" 2>/dev/null &
  capturing=$!
  eventually test -s capture
}

end_capture() {
  await_answers
  sleep 2
  kill "$capturing"
  wait "$capturing" || true
}

captured() {
  tcpdump -Z root --count -r capture "$1" 2>/dev/null | cut -d' ' -f1
}

expect_clear() {
  end_capture
  expect "$1: the wire shows the pings' payload" "$(grep -aq $MARKER capture && echo shown)" shown
  expect "$1: and no tunnel" "$(captured "$TUNNELS")" 0
}

# expect_encrypted WHEN FILTER, where the filter matches the form that ESP should have.
# A node whose daemon is away says that its port is unreachable, which quotes only what was encrypted.
expect_encrypted() {
  local count
  end_capture
  count=$(captured "$2")
  expect "$1: the wire has $count packets of '$2'" $((count > 100)) 1
  expect "$1: and nothing in clear" "$(captured "not $TUNNELS and not (icmp and icmp[icmptype] == icmp-unreach)")" 0
  expect "$1: and no payload" "$(grep -ac $MARKER capture || true)" 0
}
