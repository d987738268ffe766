name: feature
description: Agents clarify, design, implement and review a feature, its tests judge it, and a person approves the branch.

inputs:
  goal:
    type: string
    description: the feature
  install:
    type: string
    description: the command that installs the dependencies; if empty, the project's or the one that is found, and `true` for none
    default: ""
  test:
    type: string
    description: the command that runs the tests; if empty, the project's or the one that is found
    default: ""
  deliver:
    type: boolean
    description: whether to ask for approval and deliver a branch; false leaves that to the caller
    default: true

x-build: &build
  sandbox: { network: open }
  env:
    INSTALL: "{{ nodes.detect.outputs.install }}"
    TEST: "{{ nodes.detect.outputs.test }}"

nodes:
  # A repository without tests fails here, before any tokens are spent.
  detect:
    column: Analysis
    workspace: read
    outputs: { install: { type: string }, test: { type: string } }
    env:
      INSTALL: "{{ inputs.install or project.vars.install | default('') }}"
      TEST: "{{ inputs.test or project.vars.test | default('') }}"
    run: baton stack --json --need-test --set install="$INSTALL" --set test="$TEST" | tee "$BATON_OUTPUT"

  clarify:
    needs: [detect]
    agent: planner
    workspace: read
    prompt: |
      Work out what this feature must do. Do not design it yet.

      {{ inputs.goal }}
    outputs:
      criteria: { type: list, description: "acceptance criteria, each a sentence" }
      questions: { type: list, description: "what only a person can settle, each with the answer that you assume", default: [] }

  confirm:
    needs: [clarify]
    if: nodes.clarify.outputs.questions | default([])
    approval: |
      Go on with these assumptions? To answer otherwise, reject with your answers.
      {% for question in nodes.clarify.outputs.questions %}
      - {{ question }}
      {%- endfor %}
    on_reject: { to: clarify }

  design:
    needs: [clarify, confirm]
    agent: planner
    workspace: read
    artifacts: { design.md: /baton/out/design.md }
    prompt: |
      Design this feature, and write the design to /baton/out/design.md.

      {{ inputs.goal }}

      It must meet these criteria:
      {% for criterion in nodes.clarify.outputs.criteria | default([]) %}
      - {{ criterion }}
      {%- endfor %}

  implement:
    <<: *build
    needs: [design]
    column: In progress
    agent: developer
    setup: |
      # After a send-back, a broken install is the agent's to mend.
      bash -eo pipefail -c "$INSTALL" || test -s "$BATON_FEEDBACK"
      baton stack --ignore-leftovers
    prompt: |
      {{ inputs.goal }}

      Follow the design in /baton/inputs/design/design.md. The change must pass `{{ nodes.detect.outputs.test }}`, and
      meet these criteria:
      {% for criterion in nodes.clarify.outputs.criteria | default([]) %}
      - {{ criterion }}
      {%- endfor %}

  test:
    <<: *build
    needs: [implement]
    column: Review
    workspace: read
    run: |
      bash -eo pipefail -c "$INSTALL"
      bash -eo pipefail -c "$TEST"
    on_reject: { to: implement, max: 3 }

  review:
    <<: *build
    needs: [implement]
    column: Review
    agent: reviewer
    workspace: read
    setup: bash -eo pipefail -c "$INSTALL" || echo "The install failed."
    prompt: |
      Review the change that was made for this feature. Its tests run with `{{ nodes.detect.outputs.test }}`.

      {{ inputs.goal }}

      Its criteria:
      {% for criterion in nodes.clarify.outputs.criteria | default([]) %}
      - {{ criterion }}
      {%- endfor %}
    on_reject: { to: implement, max: 2, then: ask }

  accept:
    needs: [test, review]
    column: Acceptance
    if: inputs.deliver
    approval: Ship this change?
    on_reject: { to: implement }

  ship:
    needs: [accept]
    if: inputs.deliver
    deliver: branch
    message: "{{ inputs.goal }}"
