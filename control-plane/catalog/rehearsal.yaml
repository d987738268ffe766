name: rehearsal
description: Tries the surroundings of queued nodes on the runners that they may come to.

inputs:
  runners: { type: list, description: The name of each probe's runner. }

nodes:
  # The control plane gives each instance its runner, its sandbox and its checks.
  probe:
    for_each: inputs.runners
    run: "true"
    workspace: read
    on_failure: continue
