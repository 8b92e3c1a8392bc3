# Stands in front of go. `go test` gets -exec, which also keeps its cache from answering, and perhaps -coverpkg.
# The cache must not answer, because it does not know what a test's subprocesses read.
out=$RALPH_RESULTS/out
only=$RALPH_RESULTS/only/go

verb=${1:-}
case $verb in
-C) verb=${3:-} ;;
-C=*) verb=${2:-} ;;
esac
case $verb in
build | install | run) : >"$out/go-built${RALPH_RESULTS_NESTED:+-by-test}" ;;
esac
[ "$verb" = test ] && [ -z "${RALPH_RESULTS_NESTED:-}" ] && command -v awk >/dev/null || exec go "$@"

# -C stands before or after the verb, and before every other flag.
for place in before after; do
	case ${1:-} in
	-C) cd "$2" && shift 2 || exit ;;
	-C=*) cd "${1#-C=}" && shift || exit ;;
	esac
	[ $place = after ] || shift
done

{
	read -r version
	read -r goroot
	read -r os
	read -r host_os
	read -r flags
} <<EOF
$(go env GOVERSION GOROOT GOOS GOHOSTOS GOFLAGS 2>/dev/null)
EOF
case $version in '' | go1.1[0-9] | go1.1[0-9][!0-9]*) exec go test "$@" ;; esac
[ "$os" = "$host_os" ] || exec go test "$@"
given=" $flags $* "
case $given in *-exec[\ =]* | *" -c "* | *" -n "* | *" -list"[\ =]* | *" -fuzz"[\ =]*) exec go test "$@" ;; esac

# role ARGUMENT sets $role to flag, value, package or rest. It is called for each argument in turn.
role() {
	case $state:$1 in
	rest:* | *:-args | *:--args | *:--) role=rest state=rest ;;
	value:*) role=value state= ;;
	*:-*=*) role=flag ;;
	*:-a | *:-v | *:-x | *:-race | *:-msan | *:-asan | *:-cover | *:-json | *:-short | *:-failfast | *:-benchmem | *:-trimpath | *:-fullpath | *:-work) role=flag ;;
	*:-run | *:-skip | *:-tags | *:-count | *:-timeout | *:-p | *:-parallel | *:-cpu | *:-vet | *:-mod | *:-shuffle | *:-bench | *:-benchtime | *:-ldflags | *:-gcflags | *:-covermode | *:-coverpkg | *:-coverprofile) role=flag state=value ;;
	*:-* | *.go) role=rest state=rest ;;
	*) role=package ;;
	esac
}

# wanted_packages ARGUMENT... prints the directories of the wanted packages among those named. It fails when in doubt.
wanted_packages() {
	state= previous= named=
	for argument; do
		shift
		role "$argument"
		case $role:$previous:$argument in
		rest:*) return 1 ;;
		package:*) set -- "$@" "$argument" && named=1 ;;
		value:-tags:* | value:-mod:*) listing="$listing '$previous=$argument'" ;;
		flag:*:-tags=* | flag:*:-mod=* | flag:*:-race) listing="$listing '$argument'" ;;
		esac
		previous=$argument
	done
	[ -n "$named" ] && dirs=$(GOFLAGS="$flags $listing" go list -e -find -f '{{or .Dir "?"}}' "$@" 2>/dev/null) || return 1
	case $dirs in *\?*) return 1 ;; esac
	while read -r _ wanted; do
		printf '%s\n' "$dirs" | while read -r dir; do
			[ ! "$dir" -ef "$wanted" ] || printf '%s\n' "$dir"
		done
	done <"$only"
}

listing=
if [ -f "$only" ] && packages=$(wanted_packages "$@"); then
	[ -n "$packages" ] || exit 0
	state=
	for argument; do
		shift
		role "$argument"
		[ $role = package ] || set -- "$@" "$argument"
	done
	while read -r dir; do
		set -- "$@" "$dir"
	done <<EOF
$packages
EOF
fi

record=$(mktemp "$out/XXXXXXXX") || exec go test "$@"
go list -m -f '{{.Path}} {{.Dir}}' >"$record.gomodules" 2>/dev/null

if [ -n "$RALPH_RESULTS_COVERAGE" ]; then
	# The command's own coverage flags stay as they are, since it may test the percentage.
	case $given in
	*-coverpkg[\ =]*) ;;
	*[\ -]-cover*) : >"$out/go-own-package" ;;
	*" -overlay"* | *" -toolexec"*) ;;
	*)
		modules=$(awk 'NF > 1 { printf "%s%s/...", comma, $1; comma = "," }' "$record.gomodules")
		[ -z "$modules" ] || set -- "-coverpkg=$modules" "$@"
		# After a switch of toolchains, go finds its coverage tools only if it is itself the first on PATH.
		case $goroot in */toolchain@*) PATH=$goroot/bin:$PATH ;; esac
		;;
	esac
fi

{
	go test "-exec=/bin/sh '$RALPH_RESULTS/hooks/go/exec.sh'" "$@"
	echo $? >"$record"
} | tee "$record.gosummary"
read -r status <"$record"
exit "${status:-1}"
