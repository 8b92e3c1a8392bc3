# Brings the hook back for a script that sets PYTHONPATH itself.
hook=$RALPH_RESULTS/hooks/python
case ${PYTHONPATH:-}: in
"$hook":*) ;;
*) export PYTHONPATH="$hook${PYTHONPATH:+:$PYTHONPATH}" ;;
esac
exec "$program" "$@"
