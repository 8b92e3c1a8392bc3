# Logs a test binary's verbose output, and prints what the command asked for: "framed", "all" or "failures".
BEGIN { file = ENVIRON["LOG"] }

{
	at = index($0, "\026")
	size += length($0)
	if (at || size < 128 * 1024 * 1024) print >>file
}

shown == "framed" { print; next }

!at { output($0); next }

{
	if (at > 1) output(substr($0, 1, at - 1))
	frame = substr($0, at + 1)
	split(frame, word, " ")
	if (shown == "all") {
		if (word[2] != "NAME" || word[3] != "") print frame
	} else if (word[1] == "===") {
		current = word[3]
	} else if (word[1] == "---" && word[2] != "BENCH:") {
		if (word[2] == "FAIL:") printf "%s\n%s", frame, logged[word[3]]
		delete logged[word[3]]
		current = ""
	} else {
		print frame
		current = ""
	}
}

END { for (test in logged) printf "%s", logged[test] }

# What a test logs is indented, and is held back until the test has failed.
function output(line) {
	if (shown == "all" || current == "" || line !~ /^    /) print line
	else if (length(logged[current]) < 65536) logged[current] = logged[current] line "\n"
}
