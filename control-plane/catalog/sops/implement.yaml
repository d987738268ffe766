name: implement
description: One agent makes a change, and hands it to the SOP that called it.

inputs:
  goal:
    type: string
    description: what is to be done

nodes:
  implement:
    agent: developer
    prompt: "{{ inputs.goal }}"
