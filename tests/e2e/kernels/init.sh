#!/bin/busybox sh
# shellcheck shell=dash
# The guest's init. It mounts the cgroups of $LAYOUT, and runs limits.yaml as root and as a user.
/bin/busybox --install -s /bin

# The initial root cannot be pivoted away from.
if [ "$1" != moved ]; then
  mkdir /new && mount -t tmpfs -o mode=755 root /new
  cp /init /new
  mv /bin /etc /lib* /limits.yaml /modules /new
  exec /new/bin/busybox switch_root /new /init moved
fi

mkdir /dev /home /proc /sys /tmp
mount -t devtmpfs dev /dev
mount -t proc proc /proc
mount -t sysfs sys /sys
chmod 1777 /home /tmp
ip link set lo up
printf 'root:x:0:0::/:/bin/sh\nuser:x:1234:1234::/:/bin/sh\n' > /etc/passwd

for module in /modules/*; do insmod "$module"; done
echo 256M > /sys/block/zram0/disksize
mkswap /dev/zram0 > /dev/null && swapon /dev/zram0 && echo "swap is on"

cd /sys/fs/cgroup || exit
if [ "$LAYOUT" = v2 ]; then
  mount -t cgroup2 cgroup .
  hierarchies=/sys/fs/cgroup
  echo "+cpu +memory +pids" > /sys/fs/cgroup/cgroup.subtree_control
else
  mount -t tmpfs cgroup .
  hierarchies="/sys/fs/cgroup/cpu,cpuacct /sys/fs/cgroup/memory /sys/fs/cgroup/pids"
  for hierarchy in $hierarchies; do
    mkdir "$hierarchy" && mount -t cgroup -o "${hierarchy##*/}" cgroup "$hierarchy"
  done
fi
if [ "$LAYOUT" = hybrid ]; then
  mkdir /sys/fs/cgroup/unified && mount -t cgroup2 cgroup /sys/fs/cgroup/unified
fi
cd /tmp || exit

for user in root user; do
  export BATON_HOME=/home/$user
  su $user -c "baton server --listen 127.0.0.1:0" 2> /tmp/server.log &
  until BATON_JOIN=$(su $user -c "baton fleet invite" 2> /dev/null); do sleep 1; done
  export BATON_JOIN
  # As a service manager would: a subtree that the user owns, with the runner alone in it.
  (
    for hierarchy in $hierarchies; do
      mkdir "$hierarchy/$user" && chown -R $user "$hierarchy/$user" && echo 0 > "$hierarchy/$user/cgroup.procs"
    done
    exec su $user -c "exec baton runner"
  ) &
  echo "status for $user: $(su $user -c "timeout 600 baton run /limits.yaml --json" | tr -d '\n')"
  su $user -c "baton down"
  echo "cgroups left by $user: $(find /sys/fs/cgroup -type d -name 'baton-*-*' | wc -l)"
done
reboot -f
