name: git-harmonia verify
description: Reruns a pull request's gates and verifies its signed evidence.

inputs:
  archive-url:
    description: >-
      The URL of an archive that packaging/build.py built for the runner.
      Without it, the action compiles the commit that it is pinned to.
    default: ""
  archive-sha256:
    description: The SHA-256 of that archive. It is required with archive-url.
    default: ""
  artifact-name:
    description: The name of the artifact that contains the HTML report.
    default: harmonia-report
  token:
    description: A token that can read the repository's contents and pull requests.
    default: ${{ github.token }}

runs:
  using: composite
  steps:
    # There is no cache: a pull request's code can write the entry that its next run restores.
    - shell: bash
      env:
        ARCHIVE_URL: ${{ inputs.archive-url }}
        ARCHIVE_SHA256: ${{ inputs.archive-sha256 }}
      run: bash "$GITHUB_ACTION_PATH/action/install.sh" "$RUNNER_TEMP/harmonia"

    - shell: bash
      env:
        GH_TOKEN: ${{ inputs.token }}
      run: bash "$GITHUB_ACTION_PATH/action/read-event.sh" "$RUNNER_TEMP/harmonia"

    # The project's code runs only as a child of this process, after the review was evaluated.
    - shell: bash
      run: |
        directory=$RUNNER_TEMP/harmonia
        GITHUB_EVENT_PATH=$directory/event.json HARMONIA_PUSHES=$(<"$directory/pushes") \
          exec "$directory/bin/git-harmonia" verify --rerun --format github --html "$directory/report.html"

    - if: ${{ !cancelled() }}
      uses: actions/upload-artifact@cf430e030ddbb5b0abf93d22962f4752f3646cd9 # v7.0.2
      with:
        name: ${{ inputs.artifact-name }}
        path: ${{ runner.temp }}/harmonia/report.html
        if-no-files-found: ignore
