name: golden-trial
description: One try at a golden task, for `golden` and `evolve`. It succeeds if all of the task's commands pass.
only_called: true

# The control plane gives this run the task's base and the playbook under test, and fills in all inputs but the first.
inputs:
  trial: { type: number, description: its number in the experiment }
  role: { type: string, default: "" }
  runtime: { type: string, default: "" }
  model: { type: string, default: "" }
  task: { type: string, default: "" }
  commands: { type: number, default: 0 }

# Whatever the project's defaults are, a trial has one try and waits for nobody.
defaults:
  on_failure: fail
  retry: 0

nodes:
  # It has the sandbox and the setup that the task's own agent had.
  work:
    agent: "{{ inputs.role }}"
    runtime: "{{ inputs.runtime }}"
    model: "{{ inputs.model }}"
    prompt: "{{ inputs.task }}"
    workspace: write

  protect:
    needs: [work]
    workspace: write
    outputs: { patch: { type: string } }
    run: baton learn protect

  # Each instance is given one of the task's commands in place of this script.
  judge:
    needs: [protect]
    for_each: range(inputs.commands | int) | list
    workspace: read
    run: exit 1
