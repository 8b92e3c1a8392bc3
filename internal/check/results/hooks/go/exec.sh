# Runs one test binary, in its package's directory, and keeps its verbose output and its coverage profile.
binary=$1
shift
record=$(mktemp "$RALPH_RESULTS/out/XXXXXXXX") || exec "$binary" "$@"

shown=failures selected= profile= covered=
for argument; do
	shift
	case $argument in
	-test.v=test2json) shown=framed ;;
	-test.v | -test.v=true) shown=all ;;
	-test.v=false) ;;
	*) set -- "$@" "$argument" ;;
	esac
	case $argument in
	-test.run=*) selected=1 ;;
	-test.coverprofile=*) profile=${argument#*=} ;;
	-test.gocoverdir=*) covered=1 ;;
	esac
done

if [ -f "$RALPH_RESULTS/only/go" ]; then
	wanted=
	while read -r pattern dir; do
		[ ! "$dir" -ef . ] || wanted=$pattern
	done <"$RALPH_RESULTS/only/go"
	[ -n "$wanted" ] || exit 0
	# Linux limits the length of one argument.
	[ -n "$selected" ] || [ ${#wanted} -gt 100000 ] || set -- "-test.run=$wanted" "$@"
fi
if [ -n "$RALPH_RESULTS_COVERAGE" ]; then
	[ -z "$covered" ] || [ -n "$profile" ] || set -- "-test.coverprofile=$record.goprofile" "$@"
	# The shim notices a test that builds the code to run it.
	PATH=$RALPH_RESULTS/bin/go:$PATH
fi

pwd -P >"$record.gotest"
{
	RALPH_RESULTS_NESTED=1 "$binary" -test.v=test2json "$@" 2>&1
	echo $? >"$record"
} | LC_ALL=C LOG=$record.gotest awk -v shown=$shown -f "$RALPH_RESULTS/hooks/go/output.awk"
[ -z "$profile" ] || cp "$profile" "$record.goprofile" 2>/dev/null
read -r status <"$record"
exit "${status:-1}"
