# Save as .github/workflows/evidence.yml, and make the `verify` job a required check.
name: Evidence

on:
  pull_request:
    # `edited` covers a change of the base branch, which changes whose keys count.
    types: [opened, synchronize, reopened, edited]
  merge_group:

permissions:
  contents: read
  pull-requests: read

jobs:
  verify:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          ref: ${{ github.event.pull_request.head.sha }}

      # Install the project's toolchain here, but run none of its code, which could replace the
      # verifier. The policy's `setup` installs its dependencies.

      # Name the GitHub repository that has git-harmonia's source, and a full commit id of it.
      - uses: OWNER/git-harmonia@0000000000000000000000000000000000000000
