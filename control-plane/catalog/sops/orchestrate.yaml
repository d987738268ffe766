name: orchestrate
description: A planner splits a goal into child runs, a reviewer verifies the result, and the planner plans again if it falls short.

inputs:
  goal:
    type: string
    description: what is to be done
  levels:
    type: number
    description: how many levels of runs it may use, counting this one; more than 3 needs a higher `budget.depth`
    default: 3
  deliver:
    type: boolean
    description: whether to ask for approval and deliver a branch; false leaves that to the caller
    default: true

budget: { depth: 3, runs: 10 }

nodes:
  plan:
    agent: planner
    workspace: read
    prompt: |
      Split what is left of this into a few tasks that can be done at the same time. Each becomes a run, and there may be
      nine runs in all, over every level and round.

      {{ inputs.goal }}
    outputs:
      tasks:
        type: list
        description: 'the tasks, each as {"goal": "…", "split": false}; `split` is true for one that needs a planner of its own'

  work:
    needs: [plan]
    for_each: nodes.plan.outputs.tasks
    call: "{{ 'orchestrate' if item.split | default(false) and inputs.levels > 2 else 'implement' }}"
    with:
      goal: "{{ item.goal | default(item) }}"
      levels: "{{ inputs.levels - 1 if item.split | default(false) and inputs.levels > 2 }}"
      deliver: "{{ false if item.split | default(false) and inputs.levels > 2 }}"

  integrate:
    needs: [work]
    if: nodes.plan.outputs.tasks | length > 1
    agent: developer
    prompt: |
      Several agents have each done a part of this, and their work is merged. Make the parts fit together, and run the tests.

      {{ inputs.goal }}

  verify:
    needs: [plan, integrate]
    agent: reviewer
    workspace: read
    prompt: |
      Check whether this goal is met in full. If you reject the work, say what is left to do.

      {{ inputs.goal }}
    on_reject: { to: plan, max: 2, then: ask }

  accept:
    needs: [verify]
    if: inputs.deliver
    approval: Ship this change?
    on_reject: { to: plan }

  ship:
    needs: [accept]
    if: inputs.deliver
    deliver: branch
    message: "{{ inputs.goal }}"
