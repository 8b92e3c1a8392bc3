#!/bin/sh
# The demo's scripted agent. It follows the agent protocol, but replays prepared changes, tests and reviews.
set -eu
here=$(dirname "$0")

if [ "$RALPH_ROLE" = review ]; then
	exec cat "$here/reviews/$RALPH_STORY_ID.json"
fi
session=$here/sessions/$RALPH_STORY_ID.$RALPH_ATTEMPT.patch
if [ "$RALPH_ROLE" = acceptance ]; then
	session=$here/acceptance/$RALPH_STORY_ID.patch
fi
git apply "$session"
# The text above the diff is the session's final message.
while IFS= read -r line && [ "${line#diff --git}" = "$line" ]; do
	printf '%s\n' "$line"
done <"$session"
