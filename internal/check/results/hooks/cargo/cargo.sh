# Stands in front of cargo. `cargo test` starts each test binary through exec.sh, and goes on after one that fails.
[ -z "${RALPH_RESULTS_NESTED:-}" ] || exec cargo "$@"
toolchain=
case ${1:-} in +*) toolchain=$1 && shift ;; esac
verb=
for argument; do
	case $argument in
	-*) ;;
	*) verb=$argument && break ;;
	esac
done
case $verb in test | t) ;; *) exec cargo $toolchain "$@" ;; esac

# A project's own runner stays, and cargo refuses two.
dir=$PWD
while [ -n "$dir" ]; do
	! grep -qs runner "$dir/.cargo/config.toml" "$dir/.cargo/config" || exec cargo $toolchain "$@"
	dir=${dir%/*}
done
! grep -qs runner "${CARGO_HOME:-${HOME:-}/.cargo}/config.toml" || exec cargo $toolchain "$@"
record=$(mktemp "$RALPH_RESULTS/out/XXXXXXXX") || exec cargo $toolchain "$@"

keep_going=--no-fail-fast
case " $* " in *" --no-fail-fast "*) keep_going= ;; esac
for argument; do
	shift
	set -- "$@" "$argument"
	if [ "$argument" = "$verb" ]; then
		set -- "$@" $keep_going --config "target.'cfg(all())'.runner=['/bin/sh','$RALPH_RESULTS/hooks/cargo/exec.sh']"
		verb=/
	fi
done

pwd -P >"$record.cargoerrors"
{
	{
		cargo $toolchain "$@" 2>&1 >&3 3>&-
		echo $? >"$record"
	} | tee -a "$record.cargoerrors" >&2
} 3>&1
read -r status <"$record"
exit "${status:-1}"
