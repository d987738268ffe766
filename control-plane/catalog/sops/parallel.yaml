name: parallel
description: Agents work side by side on tasks that change different files, and git merges their work.

inputs:
  goal:
    type: string
    description: what the tasks add up to
  tasks:
    type: list
    description: what each agent is to do
  deliver:
    type: boolean
    description: whether to ask for approval and deliver a branch; false leaves that to the caller
    default: true

nodes:
  work:
    for_each: inputs.tasks
    agent: developer
    prompt: |
      {{ inputs.goal }}

      Others do the other parts at the same time. Yours, and no more: {{ item }}

  accept:
    needs: [work]
    if: inputs.deliver
    approval: Ship this change?
    on_reject: { to: work }

  ship:
    needs: [accept]
    if: inputs.deliver
    deliver: branch
    message: "{{ inputs.goal }}"
