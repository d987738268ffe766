# Scripts stand where agents usually do, so this needs no model key. `scripts/demo` runs it.
name: relay
description: Two nodes work side by side, a test sends one of them back, a person approves, and a branch appears.

inputs:
  greeting: { type: string, default: Hello }

defaults:
  env: { GREETING: "{{ inputs.greeting }}" }

nodes:
  code:
    run: |
      # The first version forgets the name. The test's complaint arrives in $BATON_FEEDBACK.
      if grep "no name" "$BATON_FEEDBACK"; then
        echo "echo \"$GREETING, \$1!\"" > greet.sh
      else
        echo "echo \"$GREETING!\"" > greet.sh
      fi

  docs:
    run: echo 'Run `sh greet.sh NAME` to be greeted.' >> README.md

  test:
    needs: [code, docs]
    workspace: read
    run: |
      sh greet.sh world | tee /baton/out/greeting.txt
      grep -q world /baton/out/greeting.txt || { echo "the greeting has no name in it"; exit 1; }
    artifacts: { greeting: /baton/out/greeting.txt }
    on_reject: { to: code, max: 2 }

  accept:
    needs: [test]
    approval: Ship the greeter?

  ship:
    needs: [accept]
    deliver: branch
    branch: greeter
    message: Add a greeter
