# A GitLab job that judges a merge request. Give it an image with git, curl and the project's
# tools, and install the project's dependencies in `before_script`. PATCH_DESK_ARCHIVE is the
# address of an archive from `packaging/build`, and PATCH_DESK_SHA256 is its checksum.
patch-desk:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    GIT_DEPTH: "0"
  script:
    - desk=$(mktemp -d)
    - curl --fail --silent --show-error --location --output "$desk/archive" "$PATCH_DESK_ARCHIVE"
    - echo "$PATCH_DESK_SHA256  $desk/archive" | sha256sum -c
    - tar -xzf "$desk/archive" -C "$desk" --strip-components 1
    - export PATCH_DESK_HOME="$desk/home"
    - code=0
    - base=${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-$CI_MERGE_REQUEST_DIFF_BASE_SHA}
    - '"$desk/patch-desk" verify "$base...HEAD" --plain --sarif patch-desk.sarif || code=$?'
    - cp -R "$PATCH_DESK_HOME"/runs/* patch-desk-dossier || true
    - exit "$code"
  # With this, needs-review is a warning. Without it, only verified passes.
  allow_failure:
    exit_codes: [3]
  artifacts:
    when: always
    expose_as: Patch Desk
    paths:
      - patch-desk-dossier/
      - patch-desk.sarif
