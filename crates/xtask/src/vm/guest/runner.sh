#!/bin/bash
# Runs each NAME.waiting in /mnt/jobs, with its output in NAME.log and then its exit status in NAME.status.
# After a reboot it goes on with NAME.next, which only a job that expects the reboot has written.
shopt -s nullglob
export PATH=/opt/programs:$PATH GARBOARD_PROGRAMS=/opt/programs GARBOARD_PROGRAMS_FROM=none
# Go programs spend a third of their start collecting garbage.
export GOGC=300

story() {
  bash "/mnt/scripts/$1.sh" "${@:2}"
}
export -f story

run() {
  JOB=$1 bash -c "$(<"$1.running")" >>"$1.log" 2>&1 </dev/null
  local status=$?
  [[ $(systemctl is-system-running) == stopping ]] && return
  rm -f "$1.running" "$1.next"
  echo "$status" >"$1.status"
}

cd || exit
for job in /mnt/jobs/*.running; do
  [[ -e ${job%.*}.next ]] || echo 'echo "FAILED: the guest has rebooted unasked"; exit 1' >"${job%.*}.next"
  mv "${job%.*}.next" "${job%.*}.waiting"
done
while true; do
  for job in /mnt/jobs/*.waiting; do
    mv "$job" "${job%.*}.running"
    run "${job%.*}" &
  done
  sleep 0.5
done
