name: stdiff
description: Compare two model checkpoints, fail if the gate does, and write the job summary
branding:
  icon: git-merge
  color: blue

inputs:
  before:
    description: The reference checkpoint, as a path, a URL, or an address on the Hub or in a bucket
    required: true
  after:
    description: The checkpoint to check
    required: true
  policy:
    description: A policy file
    default: ""
  args:
    description: Further arguments, one to a line, such as --max-rel-l2=0.05
    default: ""

outputs:
  markdown:
    description: The path of the Markdown report
    value: ${{ steps.gate.outputs.markdown }}
  json:
    description: The path of the JSON report
    value: ${{ steps.gate.outputs.json }}

runs:
  using: composite
  steps:
    - id: fetch
      shell: bash
      env:
        STDIFF_REPOSITORY: ${{ github.action_repository }}
        STDIFF_REF: ${{ github.action_ref }}
      run: bash "$GITHUB_ACTION_PATH/scripts/action.sh" fetch
    - id: cache
      if: steps.fetch.outputs.cache-key != ''
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/stdiff/bin
        key: ${{ steps.fetch.outputs.cache-key }}
    # Saved here and not after the job, which saves nothing once the gate has failed.
    - if: steps.fetch.outputs.cache-key != '' && steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/scripts/action.sh" build
    - if: steps.fetch.outputs.cache-key != '' && steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/stdiff/bin
        key: ${{ steps.fetch.outputs.cache-key }}
    - id: gate
      shell: bash
      env:
        STDIFF_BEFORE: ${{ inputs.before }}
        STDIFF_AFTER: ${{ inputs.after }}
        STDIFF_POLICY: ${{ inputs.policy }}
        STDIFF_ARGS: ${{ inputs.args }}
      run: bash "$GITHUB_ACTION_PATH/scripts/action.sh"
