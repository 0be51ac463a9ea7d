#!/bin/sh
# Sets up the root folder $2, as mmdebstrap's hook $1: `essential` comes before the packages, `customize` after.
set -eu
cd "$2"

if [ "$1" = essential ]; then
  # A small initrd is quick to unpack.
  mkdir -p etc/initramfs-tools/conf.d usr/share/initramfs-tools/modules.d
  echo MODULES=list >etc/initramfs-tools/conf.d/guest
  printf '%s\n' virtio_pci virtio_blk ext4 crc32c_generic >usr/share/initramfs-tools/modules.d/guest
  exit
fi

rm -f etc/apt/apt.conf.d/99mmdebstrap
echo guest >etc/hostname
echo '127.0.0.1 localhost guest' >etc/hosts
: >etc/resolv.conf
mkdir opt/programs mnt/scripts mnt/jobs
cat >etc/fstab <<EOF
/dev/vdb /opt/programs ext4 ro
scripts /mnt/scripts 9p trans=virtio,ro
jobs /mnt/jobs 9p trans=virtio
EOF
printf '%s\n' 9pnet_virtio >etc/modules-load.d/guest.conf
cat >etc/systemd/system/runner.service <<EOF
[Unit]
RequiresMountsFor=/opt/programs /mnt/scripts /mnt/jobs
After=dbus.service systemd-logind.service
OnFailure=poweroff.target
[Service]
User=root
ExecStart=bash /mnt/scripts/runner.sh
IgnoreSIGPIPE=no
[Install]
WantedBy=multi-user.target
EOF
chroot . systemctl enable runner.service
chroot . systemctl disable containerd.service strongswan.service
chroot . systemctl mask timers.target getty.target
# Nobody could answer its prompt, so a guest that cannot boot ends.
ln -s /lib/systemd/system/poweroff.target etc/systemd/system/emergency.target
