name: check
description: Runs the project's own checks, each in a fresh sandbox.

defaults:
  workspace: read
  sandbox: { network: open }
  env: { INSTALL: "{{ project.vars.install }}" }

x-check: &check
  setup: bash -eo pipefail -c "$INSTALL"
  run: bash -eo pipefail -c "$COMMAND"

nodes:
