# Closes the network of agents and gates. To use it, add this line to .env:
#   COMPOSE_FILE=docker-compose.yml:deploy/compose.allowlist.yml
services:
  worker:
    environment:
      RALPH_NETWORK: allowlist
    # Docker's own profiles refuse user namespaces and mounts. The worker still has no root and no capability.
    security_opt: ["seccomp=unconfined", "apparmor=unconfined"]
