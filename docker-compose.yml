# With a GPU:  docker compose up
# Without:     docker compose --profile cpu up gateway cpu-worker
name: teleflop

x-teleflop: &teleflop
  build: &build
    context: .
    dockerfile: docker/Dockerfile
  environment:
    TELEFLOP_REDIS_URL: redis://redis:6379/0
  volumes:
    - arrays:/data
  depends_on:
    redis:
      condition: service_healthy
  init: true
  restart: unless-stopped

services:
  redis:
    image: valkey/valkey:9-alpine
    # See docs/architecture.md for why not `everysec`.
    command: [valkey-server, --save, "", --appendonly, "yes", --appendfsync, "no"]
    volumes:
      - records:/data
    healthcheck:
      test: [CMD, valkey-cli, ping]
      interval: 2s
      retries: 30
    restart: unless-stopped

  gateway:
    <<: *teleflop
    command: [gateway, --host, 0.0.0.0, --port, "8000"]
    ports:
      - 127.0.0.1:${TELEFLOP_PORT:-8000}:8000
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request; urllib.request.urlopen("http://127.0.0.1:8000/healthz")
      interval: 10s

  worker:
    <<: *teleflop
    build:
      <<: *build
      args:
        PLATFORM: ${TELEFLOP_PLATFORM:-cuda13}
    command: [worker, --device, cuda]
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: all
              capabilities: [gpu]

  cpu-worker:
    <<: *teleflop
    profiles: [cpu]
    command: [worker, --device, cpu]

volumes:
  arrays:
  records:
