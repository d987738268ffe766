name: pipeline
description: Agents work one after another, each on what the last one left.

inputs:
  goal:
    type: string
    description: what they work towards
  stages:
    type: list
    description: what each agent is to do, in order
    default: [Make the change., Cover the change with tests., Bring the documentation up to date.]
  deliver:
    type: boolean
    description: whether to ask for approval and deliver a branch; false leaves that to the caller
    default: true

nodes:
  stage:
    for_each: inputs.stages
    from: "'stage[' ~ (index - 1) ~ ']' if index > 0"
    agent: developer
    prompt: |
      {{ inputs.goal }}

      `git diff refs/baton/base` shows what has been done so far. Your part, and no more: {{ item }}

  accept:
    needs: [stage]
    if: inputs.deliver
    approval: Ship this change?
    on_reject: { to: stage }

  ship:
    needs: [accept]
    if: inputs.deliver
    deliver: branch
    message: "{{ inputs.goal }}"
