name: reflect
description: An agent looks back on a run, or on the last day's, and keeps what they teach as lessons.

inputs:
  run:
    type: string
    description: the run to look back on; if empty, the one that set the trigger off, or else the recent ones
    default: ""
  since:
    type: string
    description: how far back the recent ones go
    default: 24h
  event:
    type: object
    description: what a trigger has heard of
    default: {}

outputs:
  added: "{{ nodes.file.outputs.added | default([]) }}"

budget: { usd: 5 }

defaults:
  workspace: read

nodes:
  gather:
    permissions: [runs, tasks, memory]
    env:
      RUN: "{{ inputs.run or inputs.event.run | default('') or '' }}"
      SINCE: "{{ inputs.since }}"
    artifacts: { study: /baton/out/study }
    outputs: { runs: { type: number } }
    run: baton learn gather

  # A run without an agent costs no tokens.
  reflect:
    needs: [gather]
    if: nodes.gather.outputs.runs > 0
    agent: reflector
    prompt: |
      Read the runs in /baton/inputs/gather/study/runs, and the known lessons in lessons.md beside that folder. Say what
      later agents should know, in five lessons at most.
    outputs:
      lessons:
        type: list
        description: >-
          objects with `text`, `reason` and `run`, the id of the run that teaches it; `role` if it is for that role alone,
          and `is_decision: true` for a decision; empty if there is nothing to learn

  file:
    needs: [reflect]
    permissions: [memory]
    env: { LESSONS: "{{ nodes.reflect.outputs.lessons }}" }
    outputs: { added: { type: list } }
    run: baton learn file
