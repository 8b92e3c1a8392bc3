expect "adds up the entries" 65 "$(timesheet '2026-03-02 acme 45m
2026-03-02 acme-labs 20m')"
expect "refuses what is not a duration" "exit 1" "$(timesheet '2026-03-02 acme soon')"
