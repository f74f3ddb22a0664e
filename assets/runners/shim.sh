# shellcheck shell=sh
# Shared by the shims in bin/. Every variable starts with pd_, to overwrite none of the project's.

pd_home=${0%/bin/*}
pd_name=${0##*/}

# Sets pd_rest to the colon-separated list $1 without the entry $2.
pd_without() {
    pd_rest=":$1:"
    while :; do
        case $pd_rest in
        *":$2:"*) pd_rest=${pd_rest%%":$2:"*}:${pd_rest#*":$2:"} ;;
        *) break ;;
        esac
    done
    pd_rest=${pd_rest#:}
    pd_rest=${pd_rest%:}
}

# Opens the next report, pd_report, for runner $1. Then takes every hook out of the environment,
# so that a runner which the tests themselves start is left alone.
pd_claim() {
    pd_number=1
    until pd_report="$pd_home/report-$pd_number-$1" && (set -C && : >"$pd_report") 2>/dev/null; do
        [ -e "$pd_report" ] || exit 125
        pd_number=$((pd_number + 1))
    done
    PATH=$pd_path
    pd_without "${PYTHONPATH-}" "$pd_home/python"
    if [ -n "$pd_rest" ]; then PYTHONPATH=$pd_rest; else unset PYTHONPATH; fi
    case ${NODE_OPTIONS-} in
    *"$PATCH_DESK_PRELOAD"*)
        NODE_OPTIONS=${NODE_OPTIONS%%"$PATCH_DESK_PRELOAD"*}${NODE_OPTIONS#*"$PATCH_DESK_PRELOAD"}
        [ -n "$NODE_OPTIONS" ] || unset NODE_OPTIONS
        ;;
    esac
    unset PATCH_DESK_EXCHANGE PATCH_DESK_PRELOAD PATCH_DESK_SHIM
}

pd_without "$PATH" "$pd_home/bin"
pd_path=$pd_rest
if ! pd_real=$(PATH=$pd_path command -v "$pd_name"); then
    echo "$pd_name: command not found" >&2
    exit 127
fi
# A version manager's own shim may look the program up on PATH again, and find this one.
if [ -z "${PATCH_DESK_EXCHANGE-}" ] || [ "${PATCH_DESK_SHIM-}" = "$pd_name$$" ]; then
    PATH=$pd_path
    exec "$pd_real" "$@"
fi
export PATCH_DESK_SHIM="$pd_name$$"
