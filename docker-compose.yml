# Needs .env and secrets/app-key.pem: see docs/deployment.md. deploy/compose.allowlist.yml closes the network.
name: ralph

x-hardened: &hardened
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-ralph: &ralph
  <<: *hardened
  build: .
  depends_on:
    redis:
      condition: service_healthy
  healthcheck:
    test: [CMD, curl, --fail, --silent, --noproxy, "*", "http://127.0.0.1:3000/readyz"]
    interval: 15s
    timeout: 5s
    start_period: 15s
  tmpfs: ["/tmp:mode=1777"]

# A variable with no value is passed on only if .env or your shell sets it.
x-environment: &environment
  RALPH_LISTEN: ":3000"
  RALPH_REDIS_URL: redis://:${REDIS_PASSWORD:?add it to .env, as docs/deployment.md shows}@redis:6379/0
  RALPH_ADMIN_TOKEN:
  RALPH_ALLOWED_OWNERS:
  RALPH_PUBLIC_URL:
  RALPH_LOG_FORMAT:
  RALPH_LOG_LEVEL:

services:
  web:
    <<: *ralph
    command: [serve, --role, web]
    environment:
      <<: *environment
      RALPH_DATA_DIR: /tmp/ralph
      RALPH_WEBHOOK_SECRET: ${RALPH_WEBHOOK_SECRET:?run `ralph setup --print-env > .env`}
    ports: ["${WEB_ADDRESS:-127.0.0.1:3000}:3000"]

  worker:
    <<: *ralph
    command: [serve, --role, worker]
    deploy:
      replicas: ${WORKERS:-1}
    environment:
      <<: *environment
      RALPH_APP_ID: ${RALPH_APP_ID:?run `ralph setup --print-env > .env`}
      RALPH_PRIVATE_KEY_FILE: /run/secrets/app_key
      RALPH_DRAIN_GRACE: 60s
      RALPH_CACHE_LIMIT_GB:
      RALPH_CONCURRENCY:
      RALPH_DAILY_BUDGET_USD:
      RALPH_GITHUB_API_URL:
      RALPH_GITHUB_WRITES_PER_MINUTE:
      RALPH_MEMORY_LIMIT_MB:
      RALPH_NETWORK:
      RALPH_NETWORK_ALLOW:
      RALPH_POLL_INTERVAL:
      RALPH_PRICES:
      RALPH_PROCESS_LIMIT:
      RALPH_RECORD_PREFIX:
      RALPH_REPO_CONCURRENCY:
      RALPH_SANDBOX:
      RALPH_SANDBOX_READ:
      ANTHROPIC_API_KEY:
      CLAUDE_CODE_OAUTH_TOKEN:
      OPENAI_API_KEY:
      GEMINI_API_KEY:
    secrets: [app_key]
    # RALPH_DRAIN_GRACE, 35 s to hand runs back, and a margin.
    stop_grace_period: 100s
    shm_size: 256m
    volumes: ["data:/var/lib/ralph"]

  redis:
    <<: *hardened
    image: redis:7.2-alpine
    user: redis
    # The configuration comes on standard input, to keep the password out of the argument list.
    command:
      - sh
      - -c
      - |
        exec redis-server - <<EOF
        requirepass "$$REDISCLI_AUTH"
        appendonly yes
        maxmemory-policy noeviction
        EOF
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 5s
      timeout: 3s
      retries: 12
    volumes: ["redis:/data"]

secrets:
  app_key:
    file: secrets/app-key.pem

volumes:
  data:
  redis:
