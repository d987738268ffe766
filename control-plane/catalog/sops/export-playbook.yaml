name: export-playbook
description: Opens a pull request that writes a version of a role's playbook to `.baton/`.

inputs:
  role:
    type: string
    description: the role
  version:
    type: number
    description: the version of its playbook

outputs:
  url: "{{ nodes.propose.outputs.url }}"

nodes:
  write:
    permissions: [definitions]
    env:
      ROLE: "{{ inputs.role }}"
      VERSION: "{{ inputs.version }}"
    outputs: { message: { type: string } }
    run: baton playbook export -- "$ROLE" "$VERSION"

  propose:
    needs: [write]
    deliver: pull_request
    branch: baton/playbook-{{ inputs.role }}-{{ inputs.version }}
    message: "{{ nodes.write.outputs.message }}"
