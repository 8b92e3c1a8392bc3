# to_minutes DURATION prints a duration in minutes, or fails if it is not one.
to_minutes() {
	case $1 in
	[1-9]m | [1-9][0-9]m | [1-9][0-9][0-9]m) echo "${1%m}" ;;
	*) return 1 ;;
	esac
}
