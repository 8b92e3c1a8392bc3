#!/bin/sh
set -eu
here=$(dirname "$0")
. "$here/lib/duration.sh"

while getopts h option; do
	case $option in
	h) exec cat "$here/docs/usage.txt" ;;
	*) exit 2 ;;
	esac
done

total=0
while read -r date project duration; do
	if ! minutes=$(to_minutes "$duration"); then
		echo "$date $project: $duration is not a duration" >&2
		exit 1
	fi
	total=$((total + minutes))
done

echo "$total"
