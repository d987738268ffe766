name: fix
description: An agent makes a change, the repository's tests judge it, and a person approves the branch.

inputs:
  goal:
    type: string
    description: what the agent should change
  install:
    type: string
    description: the command that installs the dependencies; found from the repository's files if empty, and `true` for none
    default: ""
  test:
    type: string
    description: the command that runs the tests; found from the repository's files if empty
    default: ""

outputs:
  branch: "{{ nodes.ship.outputs.branch }}"
  commit: "{{ nodes.ship.outputs.commit }}"

x-build: &build
  sandbox: { network: open }
  env:
    INSTALL: "{{ nodes.detect.outputs.install }}"
    TEST: "{{ nodes.detect.outputs.test }}"

nodes:
  # A repository without tests fails here, before any tokens are spent.
  detect:
    workspace: read
    env:
      GOAL_LENGTH: "{{ inputs.goal | trim | length }}"
      GIVEN_INSTALL: "{{ inputs.install }}"
      GIVEN_TEST: "{{ inputs.test }}"
    run: |
      if [ "$GOAL_LENGTH" = 0 ]; then
        echo "The goal is empty. Say what should change: --input goal='…'"
        exit 1
      fi
      install= test=

      node_project() {
        if [ -f pnpm-lock.yaml ]; then install='pnpm install --frozen-lockfile' test='pnpm test'
        elif [ -f yarn.lock ]; then install='yarn install --frozen-lockfile' test='yarn test'
        elif [ -f bun.lock ] || [ -f bun.lockb ]; then install='bun install --frozen-lockfile' test='bun run test'
        elif [ -f package-lock.json ]; then install='npm ci' test='npm test'
        else install='npm install --no-package-lock' test='npm test'
        fi
      }

      python_project() {
        if [ -f uv.lock ] && command -v uv >/dev/null; then
          install='uv sync' test='uv run --with pytest pytest'
          return
        fi
        install='python3 -m venv ~/venv && ~/venv/bin/pip install -q pytest'
        for file in requirements.txt requirements-dev.txt requirements-test.txt; do
          if [ -f "$file" ]; then install+=" -r $file"; fi
        done
        if [ -f setup.py ] || grep -qsE '^\[(project|build-system)\]' pyproject.toml; then
          # An application often names its dependencies, and is no package that could be installed.
          list='import tomllib; print(*tomllib.load(open("pyproject.toml", "rb"))["project"]["dependencies"], sep="\n")'
          install+=" && { ~/venv/bin/pip install -q -e '.[dev,test,tests]' || ~/venv/bin/pip install -q -r <(python3 -c '$list'); }"
        fi
        test='~/venv/bin/python -m pytest'
      }

      if [ -f Cargo.toml ]; then install='cargo fetch' test='cargo test --workspace'
      elif [ -f go.mod ]; then install='go mod download' test='go test ./...'
      elif grep -s '"test" *:' package.json | grep -qv 'no test specified'; then node_project
      elif [ -f pyproject.toml ] || [ -f setup.py ] || [ -f requirements.txt ]; then python_project
      elif grep -qs '^test *:' Makefile; then test='make test'
      elif grep -qs '^check *:' Makefile; then test='make check'
      elif [ -n "$(git ls-files ':(glob)**/test_*.py' ':(glob)**/*_test.py')" ]; then python_project
      fi

      install=${GIVEN_INSTALL:-$install}
      test=${GIVEN_TEST:-$test}
      if [ -z "$test" ]; then
        echo "Found no way to test at the top of the repository. Name one: --input test='cd app && make check'"
        exit 1
      fi
      echo "install: ${install:-nothing}"
      echo "test: $test"

      as_json() {
        local text=${1//\\/\\\\}
        text=${text//\"/\\\"}
        text=${text//$'\n'/\\n}
        text=${text//$'\t'/\\t}
        printf '"%s"' "${text//$'\r'/}"
      }
      echo "{\"install\": $(as_json "$install"), \"test\": $(as_json "$test")}" > "$BATON_OUTPUT"

  implement:
    <<: *build
    needs: [detect]
    agent: developer
    setup: |
      # After a send-back, a broken install is the agent's to mend.
      bash -eo pipefail -c "$INSTALL" || test -s "$BATON_FEEDBACK"
      # What installing left behind, and what testing will, is not part of the change.
      git -c core.quotePath=false ls-files --others --exclude-standard --directory | sed 's|^|/|' >> .git/info/exclude
      printf '%s\n' __pycache__/ .pytest_cache/ >> .git/info/exclude
      if [ -f Cargo.toml ]; then echo /target/ >> .git/info/exclude; fi
    prompt: |
      {{ inputs.goal }}

      Your change will be judged by this command, which you can run yourself:

          {{ nodes.detect.outputs.test }}

  test:
    <<: *build
    needs: [implement]
    workspace: read
    run: |
      bash -eo pipefail -c "$INSTALL"
      bash -eo pipefail -c "$TEST"
    on_reject: { to: implement, max: 3 }

  accept:
    needs: [test]
    approval: Ship this change?
    on_reject: { to: implement }

  ship:
    needs: [accept]
    deliver: branch
    message: "{{ inputs.goal }}"
