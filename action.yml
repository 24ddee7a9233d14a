name: scorebox
description: Runs an evaluation suite, and holds a pull request against the commit that it would be merged into.

inputs:
  suite:
    description: The suite's file, from the working directory.
    required: true
  gates:
    description: >-
      Gates to add to the suite's own, one on each line. Put `no_regression` and gates on judges here: they are left
      out where there is no base, or where a fork has no key.
    default: ""
  arguments:
    description: More flags for each `scorebox run`, quoted as in a shell.
    default: ""
  working-directory:
    description: A folder of the checkout to run in.
    default: .
  version:
    description: The tag of the release to install. By default, the ref that this action is used at.
    default: ""
  cache:
    description: Whether to keep the models' replies between jobs. Whoever can open a pull request can read them.
    default: "true"

outputs:
  report:
    description: The path of the report, a page of HTML. Empty if the suite was refused.
    value: ${{ steps.evaluate.outputs.report }}
  junit:
    description: The path of the JUnit file, with a test for each gate. Empty if the suite was refused.
    value: ${{ steps.evaluate.outputs.junit }}

# Inputs reach the scripts as variables. Written into `run`, they would be code.
runs:
  using: composite
  steps:
    - id: install
      name: Install scorebox
      shell: bash
      env:
        # Read here, in the first step, as an action that is used below puts its own address in these.
        RELEASE_SERVER: ${{ github.server_url }}
        RELEASE_REPOSITORY: ${{ github.action_repository || github.repository }}
        RELEASE_TAG: ${{ inputs.version || github.action_ref }}
        INPUT_SUITE: ${{ inputs.suite }}
        INPUT_WORKING_DIRECTORY: ${{ inputs.working-directory }}
      run: python3 -B "$GITHUB_ACTION_PATH/action/install.py"

    # Replies cost money, and are only data. The rest of the cache has code that would run unchecked, and a run's grants.
    - name: Restore the models' replies
      if: ${{ inputs.cache == 'true' }}
      uses: actions/cache/restore@v6
      with:
        path: ${{ steps.install.outputs.cache-folder }}/replies-v1
        key: ${{ steps.install.outputs.cache-name }}-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: ${{ steps.install.outputs.cache-name }}-

    - id: evaluate
      name: Evaluate
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        SCOREBOX_BINARY: ${{ steps.install.outputs.binary }}
        SCOREBOX_CACHE_DIR: ${{ steps.install.outputs.cache-folder }}
        INPUT_SUITE: ${{ inputs.suite }}
        INPUT_GATES: ${{ inputs.gates }}
        INPUT_ARGUMENTS: ${{ inputs.arguments }}
      run: python3 -B "$GITHUB_ACTION_PATH/action/evaluate.py"

    # Also after a failed gate, as the next try needs the same replies.
    - name: Save the models' replies
      if: ${{ !cancelled() && inputs.cache == 'true' && steps.evaluate.outputs.save-replies == 'true' }}
      uses: actions/cache/save@v6
      with:
        path: ${{ steps.install.outputs.cache-folder }}/replies-v1
        key: ${{ steps.install.outputs.cache-name }}-${{ github.run_id }}-${{ github.run_attempt }}
