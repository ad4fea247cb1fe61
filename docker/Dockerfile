# From the repository's root:
#   docker build -f docker/Dockerfile --target cpu -t everlearn:cpu .
#   docker build -f docker/Dockerfile --target cuda -t everlearn:cuda .

FROM python:3.11-slim AS base
ENV PATH=/opt/everlearn/bin:$PATH \
    PIP_NO_CACHE_DIR=1 \
    PYTHONUNBUFFERED=1

FROM base AS sources
RUN python -m venv /opt/everlearn
WORKDIR /src
COPY constraints.txt ./

FROM sources AS build-cpu
# pip's usual torch for x86 carries CUDA. Name an index of CPU builds for a far smaller image.
ARG TORCH_INDEX_URL=""
RUN pip install -c constraints.txt ${TORCH_INDEX_URL:+--extra-index-url "$TORCH_INDEX_URL"} \
    torch torchvision
COPY . .
RUN pip install -c constraints.txt .

# torch brings its own CUDA libraries, and the container runtime brings the driver.
FROM sources AS build-cuda
RUN pip install -c constraints.txt torch torchvision
COPY . .
RUN pip install -c constraints.txt .

FROM base AS runtime
RUN useradd --uid 10001 --create-home everlearn && install -d -o everlearn -m 700 /data
ENV EVERLEARN_DATA_DIR=/data \
    HF_HOME=/data/backbones
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
CMD ["everlearn", "serve", "--host", "0.0.0.0"]

FROM runtime AS cuda
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
COPY --from=build-cuda /opt/everlearn /opt/everlearn

FROM runtime AS cpu
ENV EVERLEARN_DEVICE=cpu
COPY --from=build-cpu /opt/everlearn /opt/everlearn
