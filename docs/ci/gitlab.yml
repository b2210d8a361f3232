# Add to .gitlab-ci.yml, and turn on "Pipelines must succeed".
#
# The job has no `rules`, so it joins the pipeline that your other jobs run in. With rules of its own it would
# start a merge request pipeline, and only that one would block the merge. If your jobs have rules, copy theirs.
# If your `stages` lack `test`, give it a `stage`.
evidence:
  # Any image will do that has git, what the project's gates need, and either Rust or curl.
  image: rust:1.100
  variables:
    # The repository that has git-harmonia's source, and a full commit id of it.
    HARMONIA_SOURCE_URL: ""
    HARMONIA_SOURCE_COMMIT: ""
    # Or, to install in seconds: an archive that packaging/build.py built, and its SHA-256.
    HARMONIA_ARCHIVE_URL: ""
    HARMONIA_ARCHIVE_SHA256: ""
  # Nothing that the merge request's code wrote is restored, and none of it runs before the verifier.
  cache: []
  dependencies: []
  before_script: []
  script:
    - if [ -n "${CI_COMMIT_TAG-}" ] || [ "${CI_COMMIT_BRANCH-}" = "$CI_DEFAULT_BRANCH" ]; then exit 0; fi
    - tools=$(mktemp -d) && mkdir "$tools/bin"
    - |
      if [ -n "$HARMONIA_ARCHIVE_URL" ]; then
        curl --fail --silent --show-error --location --output "$tools/archive" --url "$HARMONIA_ARCHIVE_URL" || exit
        checksum=$(sha256sum <"$tools/archive" | cut -d' ' -f1)
        if [ "$checksum" != "${HARMONIA_ARCHIVE_SHA256:?}" ]; then
          echo "the archive's SHA-256 is $checksum, which is not HARMONIA_ARCHIVE_SHA256" >&2
          exit 1
        fi
        tar -xzf "$tools/archive" -C "$tools/bin" || exit
      elif echo "$HARMONIA_SOURCE_COMMIT" | grep -Eqx '[0-9a-f]{40}'; then
        (cd "$tools" && env -u CARGO_HOME cargo install --locked --root . \
          --git "${HARMONIA_SOURCE_URL:?}" --rev "$HARMONIA_SOURCE_COMMIT" git-harmonia) || exit
      else
        echo "HARMONIA_SOURCE_COMMIT must be a full commit id, since a branch or a tag can move" >&2
        exit 1
      fi
    - '"$tools/bin/git-harmonia" verify --rerun --format gitlab --html harmonia-report.html'
  artifacts:
    when: always
    expose_as: Harmonia report
    paths: [harmonia-report.html]
    reports:
      codequality: gl-code-quality-report.json
