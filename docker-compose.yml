# With a GPU:            docker compose up
# Without:               docker compose --profile cpu up gateway cpu-worker
# With an object store:  docker compose --profile s3 --env-file docker/s3.env up --scale worker=2
#
# The gateway prints a key at its first start. docs/deployment.md has the rest.
name: teleflop

x-confined: &confined
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]
  restart: unless-stopped

x-teleflop: &teleflop
  <<: *confined
  build: &build
    context: .
    dockerfile: docker/Dockerfile
  environment:
    TELEFLOP_REDIS_URL: redis://redis:6379/0
    TELEFLOP_BUCKET: ${TELEFLOP_BUCKET:-}
    TELEFLOP_S3_ENDPOINT: ${TELEFLOP_S3_ENDPOINT:-}
    AWS_SHARED_CREDENTIALS_FILE: /secrets/credentials
  volumes:
    - arrays:/data
    - secrets:/secrets:ro
  depends_on:
    redis:
      condition: service_healthy
    s3-bucket:
      condition: service_completed_successfully
      required: false
  init: true

services:
  redis:
    <<: *confined
    image: valkey/valkey:9-alpine
    user: 999:1000
    # See docs/architecture.md for why not `everysec`.
    command: [valkey-server, --save, "", --appendonly, "yes", --appendfsync, "no"]
    volumes:
      - records:/data
    healthcheck:
      test: [CMD, valkey-cli, -e, ping]
      interval: 2s
      retries: 30

  gateway:
    <<: *teleflop
    entrypoint: [sh, /src/docker/first-key.sh]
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

  s3-secret:
    <<: *confined
    profiles: [s3]
    build: *build
    entrypoint: [python, /src/docker/set_up_s3.py]
    command: [secret, /secrets]
    volumes:
      - secrets:/secrets
    restart: "no"

  s3:
    <<: *confined
    profiles: [s3]
    image: chrislusf/seaweedfs:4.18
    user: 1000:1000
    entrypoint: [weed]
    command:
      - server
      - -dir=/data
      - -ip=127.0.0.1 # Its inner servers ask for no credentials, so only S3 listens beyond this.
      - -master.peers=none
      - -master.telemetry=false
      - -master.volumeSizeLimitMB=1024
      - -volume.max=0 # As many as the disk holds.
      - -volume.preStopSeconds=0
      - -s3
      - -s3.config=/secrets/identities.json
      - -s3.ip.bind=0.0.0.0
      - -s3.port.iceberg=0
    volumes:
      - objects:/data
      - secrets:/secrets:ro
    depends_on:
      s3-secret:
        condition: service_completed_successfully

  s3-bucket:
    <<: *teleflop
    profiles: [s3]
    entrypoint: [python, /src/docker/set_up_s3.py]
    command: [bucket]
    depends_on: [s3]
    restart: "no"

volumes:
  arrays:
  objects:
  records:
  secrets:
