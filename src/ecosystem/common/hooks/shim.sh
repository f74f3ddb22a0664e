# shellcheck shell=sh
# Every shim sources this. Each variable starts with pd_, to overwrite none of the project's.

pd_home=${0%/bin/*}
pd_name=${0##*/}

# Sets pd_rest to the list $1, whose separator is $2, without the entry $3.
pd_without() {
    pd_rest=$2$1$2
    while :; do
        case $pd_rest in
        *"$2$3$2"*) pd_rest=${pd_rest%%"$2$3$2"*}$2${pd_rest#*"$2$3$2"} ;;
        *) break ;;
        esac
    done
    pd_rest=${pd_rest#"$2"}
    pd_rest=${pd_rest%"$2"}
}

# Opens the next report, pd_report, for runner $1. Then takes every hook out of the environment,
# so that a runner which the tests themselves start is left alone.
pd_claim() {
    pd_number=1
    until pd_report="$pd_home/report-$pd_number-$1" && (set -C && : >"$pd_report") 2>/dev/null; do
        [ -e "$pd_report" ] || exit 125
        pd_number=$((pd_number + 1))
    done
    while IFS='	' read -r pd_variable pd_separator pd_entry; do
        eval "pd_rest=\${$pd_variable-}"
        pd_without "$pd_rest" "$pd_separator" "$pd_entry"
        if [ -n "$pd_rest" ]; then export "$pd_variable=$pd_rest"; else unset "$pd_variable"; fi
    done <"$pd_home/variables"
    unset PATCH_DESK_EXCHANGE PATCH_DESK_SHIM
}

# Exits with the runner's code $1, or with 0 if the command's later steps are to run all the same.
pd_exit() {
    if [ "$1" != 0 ] && [ -f "$pd_home/go-on" ]; then : >"$pd_home/went-on" && exit 0; fi
    exit "$1"
}

# Runs the runner with these arguments, as the last thing that the shim does.
pd_run() {
    [ -f "$pd_home/go-on" ] || exec "$pd_real" "$@"
    "$pd_real" "$@"
    pd_exit "$?"
}

pd_without "$PATH" : "$pd_home/bin"
pd_path=$pd_rest
if [ -f "$pd_home/real-$pd_name" ]; then
    read -r pd_real <"$pd_home/real-$pd_name"
elif ! pd_real=$(PATH=$pd_path command -v "$pd_name"); then
    echo "$pd_name: command not found" >&2
    exit 127
fi
# A version manager's own shim may look the program up on PATH again, and find this one.
if [ -z "${PATCH_DESK_EXCHANGE-}" ] || [ "${PATCH_DESK_SHIM-}" = "$pd_name$$" ]; then
    PATH=$pd_path
    exec "$pd_real" "$@"
fi
export PATCH_DESK_SHIM="$pd_name$$"
