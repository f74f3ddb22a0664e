name: Patch Desk
description: Says which lines of a pull request the tests hold, and keeps the evidence.

inputs:
  fail-on:
    description: >-
      The statuses that fail the job, with commas between them, or `none`.
      A run that could not start always fails it.
    default: needs-review, failed, refused, aborted, timeout, budget-exhausted
  args:
    description: More flags for `patch-desk verify`, quoted as in a shell. Nothing is expanded.
    default: ""
  base:
    description: Judge everything since the merge base with this revision, in place of the pull request.
    default: ""
  working-directory:
    description: The checkout to judge.
    default: "."
  archive:
    description: >-
      The https address or the path of an archive from `packaging/build`.
      By default, that of the action's own release.
    default: ""
  sha256:
    description: The archive's checksum. By default it is read from the `.sha256` file beside the archive.
    default: ""
  artifact-name:
    description: The name of the uploaded dossier. Each job of a matrix needs its own.
    default: patch-desk-dossier

outputs:
  status:
    description: The verdict's status, such as `verified`.
    value: ${{ steps.judge.outputs.status }}
  dossier:
    description: The dossier's folder.
    value: ${{ steps.judge.outputs.dossier }}
  sarif:
    description: The SARIF file.
    value: ${{ steps.judge.outputs.sarif }}

runs:
  using: composite
  steps:
    - name: Install Patch Desk
      id: install
      shell: bash
      run: '"$GITHUB_ACTION_PATH/install"'
      env:
        ARCHIVE: ${{ inputs.archive }}
        SHA256: ${{ inputs.sha256 }}
        ACTION_REPOSITORY: ${{ github.action_repository }}
    - name: Judge the change
      id: judge
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      run: '"$GITHUB_ACTION_PATH/judge"'
      env:
        DESK_BINARY: ${{ steps.install.outputs.binary }}
        DESK_FAIL_ON: ${{ inputs.fail-on }}
        DESK_ARGS: ${{ inputs.args }}
        DESK_BASE: ${{ inputs.base }}
        DESK_EVENT_BASE: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha }}
    - name: Upload the dossier
      if: ${{ !cancelled() && steps.judge.outputs.dossier != '' }}
      uses: actions/upload-artifact@v7
      with:
        name: ${{ inputs.artifact-name }}
        path: ${{ steps.judge.outputs.dossier }}
        include-hidden-files: true
