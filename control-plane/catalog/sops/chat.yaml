name: chat
description: One turn of a chat. The lead agent answers, and the roles that it has delegated to then do their parts.

inputs:
  message: { type: string, description: what was said since its last turn }
  runtime: { type: string, description: the chat's runtime, default: "" }
  model: { type: string, description: the chat's model, default: "" }

# A chat reads these two. The lead agent's tools `delegate` and `deliver` write the outputs that they come from.
outputs:
  delivery: "{{ nodes.reply.outputs.delivery | default(none) }}"
  news: |-
    {%- for part in nodes.reply.outputs.delegations | default([]) %}
    {%- set report = nodes.delegate.outputs[loop.index0].report | default("") %}
    You delegated to the {{ part.role }}.
    {{ "Its changes are in your workspace, and it reports: " ~ report if report else "It has failed: `get_run` says why." }}
    {% endfor %}

nodes:
  # The first node goes on with the conversation of the turn before.
  reply:
    agent: lead
    prompt: "{{ inputs.message }}"
    runtime: "{{ inputs.runtime }}"
    model: "{{ inputs.model }}"
    permissions: [tasks, runs, memory]
    sandbox: { network: open }
    setup: mkdir -p /baton/out/files
    artifacts: { files: /baton/out/files }

  delegate:
    needs: [reply]
    for_each: nodes.reply.outputs.delegations | default([])
    call: delegate
    with: { role: "{{ item.role }}", prompt: "{{ item.prompt }}" }
    on_failure: continue
