name: fan-out-fan-in
description: A planner splits a goal, agents do the parts side by side, and one more makes them fit.

inputs:
  goal:
    type: string
    description: what is to be done
  width:
    type: number
    description: the most parts
    default: 4
  deliver:
    type: boolean
    description: whether to ask for approval and deliver a branch; false leaves that to the caller
    default: true

nodes:
  split:
    agent: planner
    workspace: read
    prompt: |
      Split this into at most {{ inputs.width }} tasks that can be done at the same time.

      {{ inputs.goal }}
    outputs:
      tasks: { type: list, description: "the tasks, each a text" }

  work:
    needs: [split]
    for_each: nodes.split.outputs.tasks
    agent: developer
    prompt: |
      {{ inputs.goal }}

      Others do the other parts at the same time. Yours, and no more: {{ item }}

  integrate:
    needs: [work]
    agent: developer
    prompt: |
      Several agents have each done a part of this, and their work is merged. Make the parts fit together, and run the tests.

      {{ inputs.goal }}

  accept:
    needs: [integrate]
    if: inputs.deliver
    approval: Ship this change?
    on_reject: { to: integrate }

  ship:
    needs: [accept]
    if: inputs.deliver
    deliver: branch
    message: "{{ inputs.goal }}"
