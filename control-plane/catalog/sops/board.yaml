name: board
description: A team of role agents refines, designs, implements, proves, reviews and tries a task, and a person accepts it.

inputs:
  goal:
    type: string
    description: what is wanted
  install:
    type: string
    description: the command that installs the dependencies; if empty, the project's or the one that is found, and `true` for none
    default: ""
  test:
    type: string
    description: the command that runs the tests; if empty, the project's or the one that is found
    default: ""
  exempt:
    type: string
    description: why the change needs no test that fails without it, as with a refactoring; the approval shows it
    default: ""
  delivery:
    type: string
    description: branch, pull_request or merge; if empty, the project's, or else a pull request where there is a forge
    default: ""

x-build: &build
  sandbox: { network: open }
  env:
    INSTALL: "{{ nodes.detect.outputs.install }}"

x-judge: &judge
  <<: *build
  workspace: read
  setup: bash -eo pipefail -c "$INSTALL" || echo "The install failed."
  on_reject: { to: implement, max: 2, then: ask }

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

  route:
    column: Analysis
    workspace: read
    outputs: { way: { type: string } }
    env:
      WAY: "{{ inputs.delivery or project.vars.delivery | default('pull_request' if run.forge else 'branch') }}"
      FORGE: "{{ 'yes' if run.forge else 'no' }}"
    run: |
      case "$WAY/$FORGE" in
        branch/* | merge/* | pull_request/yes) echo "{\"way\": \"$WAY\"}" | tee "$BATON_OUTPUT" ;;
        pull_request/no) echo 'A pull request needs a forge: see `baton repo add`.'; exit 1 ;;
        *) echo "\`delivery\` is branch, pull_request or merge, and not $WAY."; exit 1 ;;
      esac

  refine:
    needs: [detect, route]
    if: task and not task.subtasks and not (task.parent and task.criteria)
    agent: product-manager
    workspace: read
    permissions: [tasks]
    prompt: |
      Make this task ready for a developer: give it criteria, or split it.

      {{ inputs.goal }}

  # A task that has parts is done by those, so this and all that follows is skipped.
  design:
    needs: [detect, route, refine]
    if: not (task and task.subtasks)
    agent: architect
    workspace: read
    prompt: |
      Design this change, and choose who implements it.

      {{ inputs.goal }}
    outputs:
      role: { type: string, description: "backend-developer, frontend-developer or mobile-developer" }
      design: { type: string, description: "the design, in Markdown" }
      exempt: { type: string, description: "only if behaviour is to stay as it is: why no new test can fail first", default: "" }

  implement:
    <<: *build
    needs: [design]
    column: In progress
    agent: >-
      {{ nodes.design.outputs.role
        if nodes.design.outputs.role | default('') in ['backend-developer', 'frontend-developer', 'mobile-developer']
        else 'developer' }}
    permissions: [tasks, memory]
    setup: |
      # After a send-back, a broken install is the agent's to mend.
      bash -eo pipefail -c "$INSTALL" || test -s "$BATON_FEEDBACK"
      baton stack --ignore-leftovers
    prompt: |
      {{ inputs.goal }}

      The architect's design:

      {{ nodes.design.outputs.design | default('There is none: a person passed that step.') }}

      The change must pass `{{ nodes.detect.outputs.test }}`
      {%- if not (inputs.exempt or nodes.design.outputs.exempt | default('')) %}, with a new test that fails without it{% endif %}.

  proof:
    needs: [implement]
    column: Review
    call: proof
    workspace: read
    with:
      install: "{{ nodes.detect.outputs.install or 'true' }}"
      test: "{{ nodes.detect.outputs.test }}"
      exempt: "{{ inputs.exempt or (nodes.design.outputs.exempt | default('') and nodes.design.outputs.exempt ~ ' (says the architect)') }}"
    on_reject: { to: implement, max: 3, then: ask }

  # After the proof, which costs no tokens.
  review:
    <<: *judge
    needs: [proof]
    agent: reviewer
    prompt: |
      Review the change that was made for this task. Its tests run with `{{ nodes.detect.outputs.test }}`.

      {{ inputs.goal }}

      {{ nodes.proof.outputs.receipt | default('The change has no proof.') }}

  qa:
    <<: *judge
    needs: [review]
    column: QA
    agent: qa
    prompt: |
      Try the change that was made for this task as its user would.

      {{ inputs.goal }}

  # A merge runs it again if others have pushed meanwhile.
  test:
    needs: [proof]
    if: nodes.route.outputs.way == 'merge'
    workspace: read
    sandbox: { network: open }
    env:
      INSTALL: "{{ nodes.detect.outputs.install }}"
      TEST: "{{ nodes.detect.outputs.test }}"
    run: |
      bash -eo pipefail -c "$INSTALL"
      bash -eo pipefail -c "$TEST"
    on_reject: { to: implement, max: 3, then: ask }

  # A pull request is accepted by merging it.
  accept:
    needs: [qa, test]
    column: Acceptance
    if: nodes.route.outputs.way != 'pull_request'
    approval: |
      Ship this change?

      {{ nodes.proof.outputs.receipt | default('It has NO PROOF: a person passed that step.') }}
    on_reject: { to: implement }

  ship:
    needs: [accept]
    if: nodes.implement.status != 'skipped' and nodes.route.outputs.way == 'branch'
    deliver: branch
    message: "{{ inputs.goal }}"

  merge:
    needs: [accept]
    if: nodes.implement.status != 'skipped' and nodes.route.outputs.way == 'merge'
    deliver: merge
    message: "{{ inputs.goal }}"
    on_reject: { to: implement, max: 2, then: ask }

  propose:
    needs: [qa]
    column: Acceptance
    if: nodes.implement.status != 'skipped' and nodes.route.outputs.way == 'pull_request'
    deliver: pull_request
    message: "{{ inputs.goal }}"
    on_reject: { to: implement, max: 2, then: ask }

  checks:
    needs: [propose]
    wait: { checks: pull_request, until: merged }
    on_reject: { to: implement, max: 3, then: ask }
