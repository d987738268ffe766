name: limits
defaults:
  shell: sh
  workspace: read
  sandbox: { memory: 32MiB, pids: 8 }
nodes:
  small: { run: dd if=/dev/zero of=/dev/null bs=16M count=1 }
  # With swap it would fit.
  large: { run: dd if=/dev/zero of=/dev/null bs=64M count=1 }
  many: { run: for _ in $(seq 16); do sleep 600 & done }
  throttled:
    sandbox: { cpu: 0.1 }
    timeout: 2m
    run: until grep -qs 'nr_throttled [1-9]' /sys/fs/cgroup/cpu.stat /sys/fs/cgroup/cpu/cpu.stat; do :; done
