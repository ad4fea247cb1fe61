# A cluster on one machine. See docs/operations.md.
#
#   echo "POSTGRES_PASSWORD=$(openssl rand -hex 24)" > .env
#   docker compose run --rm api everlearn keys create admin --scope admin
#   docker compose up --wait                  # with an NVIDIA GPU: --profile gpu up --wait

name: everlearn

x-everlearn: &everlearn
  build: &build
    context: .
    dockerfile: docker/Dockerfile
    target: cpu
    args: [TORCH_INDEX_URL]
  environment:
    EVERLEARN_DATABASE_URL: postgresql://everlearn@postgres:5432/everlearn
    EVERLEARN_BROKER_URL: redis://redis:6379/0
    PGPASSWORD: &password ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD, for one in a file named .env}
  volumes: ["data:/data"]
  depends_on:
    postgres: { condition: service_healthy }
    redis: { condition: service_healthy }
  init: true
  restart: unless-stopped
  # Time for a running job to write its checkpoint.
  stop_grace_period: 75s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-worker-health: &worker-health
  test: [CMD-SHELL, "find /home/everlearn/alive -mmin -1 | grep -q ."]
  interval: 10s
  start_period: 120s

services:
  api:
    <<: *everlearn
    command: [everlearn, serve, --host, 0.0.0.0, --port, "8000"]
    ports: ["127.0.0.1:${EVERLEARN_PORT:-8000}:8000"]
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request; urllib.request.urlopen("http://127.0.0.1:8000/readyz")
      interval: 10s
      start_period: 60s

  worker:
    <<: *everlearn
    command: [everlearn, worker, --device, cpu, --alive-file, /home/everlearn/alive]
    healthcheck: *worker-health
    cpu_shares: 128 # predictions come first

  # Each of these takes a GPU that the others leave free: --scale gpu-worker=<number of GPUs>.
  gpu-worker:
    <<: *everlearn
    profiles: [gpu]
    build:
      <<: *build
      target: cuda
    command: [everlearn, worker, --device, cuda, --alive-file, /home/everlearn/alive]
    healthcheck: *worker-health
    deploy:
      resources:
        reservations:
          devices:
            - { driver: nvidia, count: all, capabilities: [gpu] }

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: everlearn
      POSTGRES_PASSWORD: *password
    volumes: ["registry:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, everlearn]
      interval: 2s
      retries: 30
    restart: unless-stopped

  # It carries only wake-ups, so it keeps nothing.
  redis:
    image: redis:7
    command: [redis-server, --save, ""]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  data:
  registry:
