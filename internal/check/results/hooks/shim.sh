# The start of every shim. It takes the shim's folder off PATH, so that $program means the real one.
program=${0##*/}
search=:$PATH:
while :; do
	case $search in
	*":$shims:"*) search=${search%%":$shims:"*}:${search#*":$shims:"} ;;
	*) break ;;
	esac
done
search=${search#:}
PATH=${search%:}
[ -n "${RALPH_RESULTS:-}" ] || exec "$program" "$@"
