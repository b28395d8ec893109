#!/bin/busybox sh
# shellcheck shell=dash
# A guest's first process: runs the snippets that guest.py sends over a virtio serial port.
# A message in either direction is a line with a size, then a tar archive of that size.
set -e
/bin/busybox mkdir -p /proc /sys /dev /tmp /etc /lib/modules
/bin/busybox mount -t proc proc /proc
/bin/busybox --install -s /bin
chmod 1777 /tmp
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mount -t cgroup2 cgroup2 /sys/fs/cgroup
ip link set lo up
mv /modules "/lib/modules/$(uname -r)"
depmod
modprobe -a virtio_pci virtio_console
# The port's node appears a moment before it can be opened.
until [ -c /dev/vport0p1 ] && command exec 3<>/dev/vport0p1; do sleep 0.01; done
echo 0 >&3

while read -r size <&3; do
  # Each has a folder of its own, as an earlier one may have left mounts or processes behind.
  job=$(mktemp -d)
  chmod 755 "$job"
  cd "$job"
  dd bs="$size" count=1 iflag=fullblock status=none <&3 | tar -x
  status=0
  (cd files && exec sh ../snippet) </dev/null >stdout 2>stderr 3>&- || status=$?
  echo $status >status
  find stdout stderr status files -xdev -type f -print0 | xargs -0 tar -c >reply || true
  stat -c %s reply >&3
  dd bs=1M if=reply status=none >&3
  cd /
  rm -rf "$job" 2>/dev/null || true
done
