# One image for the gateway and the workers. PLATFORM is cpu, cuda12 or cuda13. NVIDIA's libraries
# come as wheels, so a GPU image needs only the host's driver, which the container toolkit mounts.
FROM python:3.12-slim
ARG PLATFORM=cpu

WORKDIR /src
COPY pyproject.toml README.md ./
COPY requirements requirements
COPY app app
COPY workers workers
RUN if [ "$PLATFORM" = cpu ]; then extras=s3; else extras="s3,$PLATFORM"; fi \
    && pip install --no-cache-dir --constraint "requirements/$PLATFORM.txt" ".[$extras]" \
    && useradd --create-home --uid 10001 teleflop \
    && install --directory --owner teleflop /data /secrets
COPY --chown=10001 docker/first-key.sh docker/set_up_s3.py docker/

USER 10001
WORKDIR /home/teleflop
ENV HOME=/home/teleflop \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    PYTHONUNBUFFERED=1 \
    TELEFLOP_DATA_DIR=/data
ENTRYPOINT ["teleflop"]
