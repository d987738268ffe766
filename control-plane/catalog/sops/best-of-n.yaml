name: best-of-n
description: Several agents try the same goal, and a reviewer picks the best try.

inputs:
  goal:
    type: string
    description: what is to be done
  n:
    type: number
    description: how many tries
    default: 3
  deliver:
    type: boolean
    description: whether to ask for approval and deliver a branch; false leaves that to the caller
    default: true

nodes:
  try:
    for_each: range(inputs.n | int) | list
    agent: developer
    prompt: "{{ inputs.goal }}"
    on_failure: continue

  judge:
    needs: [try]
    from: base
    agent: reviewer
    workspace: read
    prompt: |
      {{ inputs.n }} agents have each tried this:

      {{ inputs.goal }}

      Their work is at `refs/baton/nodes/try/0`, `refs/baton/nodes/try/1` and so on. Check out and test each, and pick
      the best. Reject them only if none will do.
    outputs:
      best: { type: number, description: "the number of the best try, from 0" }

  winner:
    needs: [judge]
    from: "'try[' ~ (nodes.judge.outputs.best | int) ~ ']'"
    workspace: read
    run: git diff --stat refs/baton/base HEAD

  accept:
    needs: [winner]
    if: inputs.deliver
    approval: Ship this change?
    on_reject: { to: try }

  ship:
    needs: [accept]
    if: inputs.deliver
    deliver: branch
    message: "{{ inputs.goal }}"
