name: round-robin
description: Agents take turns at improving the same work.

inputs:
  goal:
    type: string
    description: what they work towards
  roles:
    type: list
    description: who has a turn in each round
    default: [developer, developer]
  rounds:
    type: number
    default: 2
  deliver:
    type: boolean
    description: whether to ask for approval and deliver a branch; false leaves that to the caller
    default: true

nodes:
  turn:
    for_each: range((inputs.rounds | int) * (inputs.roles | length)) | list
    from: "'turn[' ~ (index - 1) ~ ']' if index > 0"
    agent: "{{ inputs.roles[index % (inputs.roles | length)] }}"
    prompt: |
      {{ inputs.goal }}

      You have turn {{ index + 1 }} of {{ inputs.rounds * (inputs.roles | length) }}. `git diff refs/baton/base` shows what
      the others have done. Mend what is wrong in it, and add what is missing. If it is good, leave it as it is.

  accept:
    needs: [turn]
    if: inputs.deliver
    approval: Ship this change?
    on_reject: { to: turn }

  ship:
    needs: [accept]
    if: inputs.deliver
    deliver: branch
    message: "{{ inputs.goal }}"
