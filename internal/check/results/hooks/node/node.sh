# Brings the hook back for a script that sets NODE_OPTIONS itself.
case ${NODE_OPTIONS:-} in
*"$RALPH_RESULTS_NODE_OPTION"*) ;;
*) export NODE_OPTIONS="$RALPH_RESULTS_NODE_OPTION ${NODE_OPTIONS:-}" ;;
esac
exec "$program" "$@"
