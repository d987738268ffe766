name: golden
description: Tries a role on the golden tasks, several times each, and counts the trials that their commands pass.

inputs:
  role:
    type: string
    description: the role to try; if empty, that of the golden tasks
    default: ""
  version:
    type: number
    description: a version of its playbook; 0 for the one in force
    default: 0
  candidate:
    type: string
    description: the text of a role file, to try in place of that version's
    default: ""
  runtime:
    type: string
    description: in place of the role's
    default: ""
  model:
    type: string
    description: in place of the role's
    default: ""
  tasks:
    type: list
    description: the names of golden tasks; if empty, the role's
    default: []
  trials:
    type: number
    description: how often each is tried
    default: 3

outputs:
  passed: "{{ nodes.sum.outputs.passed }}"
  trials: "{{ nodes.sum.outputs.trials }}"
  summary: "{{ nodes.sum.outputs.summary }}"

budget: { usd: 50, runs: 1000 }

defaults:
  workspace: read

nodes:
  plan:
    permissions: [runs]
    env: { WISH: "{{ inputs }}" }
    outputs: { trials: { type: list } }
    run: baton learn plan

  try:
    needs: [plan]
    for_each: nodes.plan.outputs.trials
    max_parallel: 64
    call: golden-trial
    with: { trial: "{{ item }}" }
    on_failure: continue

  sum:
    needs: [try]
    permissions: [runs]
    outputs: { passed: { type: number }, trials: { type: number }, summary: { type: string } }
    run: baton learn sum
