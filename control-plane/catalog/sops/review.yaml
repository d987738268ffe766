name: review
description: An agent reviews a branch. The run fails if it rejects the change.

inputs:
  since:
    type: string
    description: the commit to compare with, such as HEAD~3; by default, where the branch left the default branch
    default: refs/baton/fork
  focus:
    type: string
    description: what the change is for, or what to look at most
    default: ""

defaults:
  workspace: read

nodes:
  # With nothing to review, no tokens are spent.
  scope:
    outputs: { commit: { type: string } }
    env: { SINCE: "{{ inputs.since }}" }
    run: |
      commit=$(git rev-parse --verify --quiet --end-of-options "$SINCE^{commit}" || true)
      if [ -z "$commit" ] || git diff --quiet "$commit" HEAD; then
        echo '{"decision": "fail", "reason": "there is no change to review: name a branch with --ref, or a start with --input since=HEAD~1"}' > "$BATON_VERDICT"
        exit
      fi
      git diff --stat "$commit" HEAD
      echo "{\"commit\": \"$commit\"}" > "$BATON_OUTPUT"

  review:
    needs: [scope]
    agent: reviewer
    prompt: |
      Review the change that `git diff {{ nodes.scope.outputs.commit }} HEAD` shows. Its commit messages say what it is for.

      {{ inputs.focus }}
