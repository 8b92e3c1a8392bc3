# Runs one test binary, in its package's directory. The harness writes its own log, whatever the command has it print.
binary=$1
shift
export RALPH_RESULTS_NESTED=1
# Doc tests have no list of sources, and another harness would refuse the flag.
[ -f "$binary.d" ] && grep -qF 'Write logs to the specified file' "$binary" || exec "$binary" "$@"
case " $* " in *" --logfile"* | *" --list "*) exec "$binary" "$@" ;; esac

if [ -f "$RALPH_RESULTS/only/rust" ]; then
	grep -qFf "$RALPH_RESULTS/only/rust" "$binary.d" || exit 0
fi

record=$(mktemp "$RALPH_RESULTS/out/XXXXXXXX") || exec "$binary" "$@"
{
	pwd -P
	head -n 1 "$binary.d"
} >"$record.cargotest"
{
	{
		{
			"$binary" --logfile "$record.cargolog" "$@" 3>&-
			echo $? >"$record"
		} | tee "$record.cargoout" >&3
	} 2>&1 | grep -av -e '--logfile.* is deprecated' >&2
} 3>&1
read -r status <"$record"
exit "${status:-1}"
