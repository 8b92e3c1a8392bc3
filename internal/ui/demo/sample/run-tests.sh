#!/bin/sh
cd "$(dirname "$0")" || exit
status=0

# timesheet ENTRIES [OPTIONS] prints the program's output, or its exit status if it fails.
timesheet() {
	entries=$1
	shift
	printf '%s\n' "$entries" | sh timesheet.sh "$@" 2>/dev/null || echo "exit $?"
}

# expect NAME WANT GOT
expect() {
	if [ "$2" = "$3" ]; then
		echo "ok: $1"
	else
		echo "FAIL: $1: got $3, want $2"
		status=1
	fi
}

for file in tests/*_test.sh; do
	. "./$file"
done
exit "$status"
