#!/bin/bash
# Runs in a fresh Debian under systemd. It follows docs/deploying.md, and then has the services run a job.
set -euo pipefail
exec > >(cat > /dev/console) 2>&1
trap 'journalctl --no-pager --lines 40 --unit "baton-*"' ERR

as_admin() {
  runuser --user baton -- env BATON_HOME=/var/lib/baton baton "$@"
}

dpkg --install /baton.deb
systemctl enable --now baton-server
word=$(as_admin user invite ada --role admin)
export HOME=/root
baton login "$word"
echo "BATON_JOIN=$(baton fleet invite)" >> /etc/baton/runner.env
systemctl enable --now baton-runner

mkdir /root/repo && cd /root/repo
git init --quiet
git -c user.name=Ada -c user.email=ada@example.test commit --quiet --allow-empty --message Start
cat > /root/job.yaml << 'SOP'
name: job
nodes:
  greedy: { run: tail /dev/zero, sandbox: { memory: 32MiB }, on_failure: continue }
  write: { needs: greedy, run: baton whoami > who.txt, permissions: runs, sandbox: { cpu: 1, pids: 64 } }
  ship: { needs: write, deliver: branch, branch: result }
SOP
timeout 300 baton run /root/job.yaml --json > /root/status.json
grep 'out of memory at its limit' /root/status.json
git show result:who.txt | grep '^ada'
baton backup /root/backup.tar.zst

# An upgrade keeps the settings and brings both back.
dpkg --install /baton.deb
until baton fleet list | grep connected; do sleep 1; done
dpkg --purge baton
test -f /var/lib/baton/server/vault.key
echo "The services have run a job." > /dev/console
