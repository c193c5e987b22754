# Tidemill as separate services. docs/deployment.md shows how to make the three secrets that this needs.

x-tidemill: &tidemill
  build:
    context: .
    dockerfile: deploy/Dockerfile
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  environment:
    TIDEMILL_DATABASE_URL: postgresql://tidemill:${POSTGRES_PASSWORD:?see docs/deployment.md}@postgres/tidemill
    TIDEMILL_BROKER_URL: amqp://tidemill:${RABBITMQ_PASSWORD:?see docs/deployment.md}@rabbitmq/
    TIDEMILL_ADMIN_TOKEN: ${TIDEMILL_ADMIN_TOKEN:?see docs/deployment.md}
    TIDEMILL_EXTRACTOR_API_URL: http://api:8700
    TIDEMILL_ALLOW_NETWORKS: ${TIDEMILL_ALLOW_NETWORKS:-}
    TIDEMILL_ALLOW_PATHS: ${TIDEMILL_ALLOW_PATHS:-}
    TIDEMILL_PLUGINS: ${TIDEMILL_PLUGINS:-}
    TIDEMILL_MAX_JOBS_PER_USER: ${TIDEMILL_MAX_JOBS_PER_USER:-}
    TIDEMILL_MAX_JOBS_PER_DATASET: ${TIDEMILL_MAX_JOBS_PER_DATASET:-}
    TIDEMILL_MAX_SNAPSHOTS_PER_JOB: ${TIDEMILL_MAX_SNAPSHOTS_PER_JOB:-}
    TIDEMILL_LOG_LEVEL: ${TIDEMILL_LOG_LEVEL:-}
  volumes:
    - home:/var/lib/tidemill
    - models:/var/cache/tidemill
  # Each service migrates the database as it starts, so none waits for another.
  depends_on:
    postgres: {condition: service_healthy}
    rabbitmq: {condition: service_healthy}

services:
  postgres:
    image: postgres:17
    command: [postgres, -c, max_connections=200]
    restart: unless-stopped
    shm_size: 256m
    environment:
      POSTGRES_USER: tidemill
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?see docs/deployment.md}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, which the image's temporary first server does not listen on.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=tidemill]
      interval: 5s
      start_period: 60s

  # Messages are only hints, so the broker has no volume worth keeping.
  rabbitmq:
    image: rabbitmq:4.1
    # As root, an early health check would leave a cookie that the broker cannot read.
    user: rabbitmq
    restart: unless-stopped
    environment:
      # A Clowder extractor holds its message for as long as it works.
      RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS: -rabbit consumer_timeout 4000000000
      RABBITMQ_DEFAULT_USER: tidemill
      RABBITMQ_DEFAULT_PASS: ${RABBITMQ_PASSWORD:?see docs/deployment.md}
    healthcheck:
      test: [CMD, rabbitmq-diagnostics, --quiet, check_port_listener, "5672"]
      interval: 10s
      start_period: 60s

  api:
    <<: *tidemill
    command: [serve, api, --host, 0.0.0.0, --port, "8700"]
    ports:
      - 127.0.0.1:8700:8700
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - |
          from urllib.request import ProxyHandler, build_opener
          for path in ("healthz", "readyz"):
              build_opener(ProxyHandler({})).open(f"http://127.0.0.1:8700/{path}", timeout=5)
      interval: 10s
      start_period: 60s

  scheduler:
    <<: *tidemill
    command: [serve, scheduler]

  rulechecker:
    <<: *tidemill
    command: [serve, rulechecker]

  ingest:
    <<: *tidemill
    command: [serve, worker, --kind, ingest]

  chunk:
    <<: *tidemill
    command: [serve, worker, --kind, chunk]

  cognition:
    <<: *tidemill
    command: [serve, worker, --kind, cognition]

  output-writer:
    <<: *tidemill
    command: [serve, worker, --kind, output-writer]

volumes:
  postgres:
  home:
  models:
