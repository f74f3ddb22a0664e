#!/bin/sh
# A vault handler that applies an approved run in a worktree of its own and opens a pull request.
# Usage: open-pr.sh REPOSITORY BASE, with {"run": "ID"} on standard input. Needs jq and gh.
set -eu
tree=
# Exit code 75 asks the vault to try again. That is safe after any failure here, because no step
# is repeated once it has had its effect.
finish() {
    status=$?
    [ -z "$tree" ] || git worktree remove --force "$tree" || true
    [ "$status" = 0 ] || exit 75
}
trap finish EXIT
repo=$1 base=$2
run=$(jq -er '.run | select(test("\\A[0-9A-Za-z][0-9A-Za-z-]{7,}\\z"))')
dossier=$(patch-desk show "$run" --json | jq -er .dossier)
# The key names the branch, so that a second attempt finds what the first one did.
branch=patch-desk/$PATCH_DESK_IDEMPOTENCY_KEY

cd "$repo"
if ! git ls-remote --exit-code origin "refs/heads/$branch" > /dev/null; then
    tree=$(mktemp -d)
    git fetch -q origin "$base"
    git worktree add -q --detach "$tree" FETCH_HEAD
    patch-desk apply "$run" --repo "$tree"
    git -C "$tree" add -A
    git -C "$tree" commit -q -m "Apply Patch Desk run $run"
    git -C "$tree" push -q origin "HEAD:refs/heads/$branch"
fi
opened=$(gh pr list --head "$branch" --state all --json url --jq '.[].url')
[ -z "$opened" ] || { echo "$opened"; exit; }
gh pr create --base "$base" --head "$branch" --title "Apply Patch Desk run $run" \
    --body-file "$dossier/review.md"
