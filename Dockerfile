# For the CPU:        docker build -t whisperapp .
# For an NVIDIA GPU:  docker build -t whisperapp --build-arg DEVICE=cuda .
ARG DEVICE=cpu

# PyTorch's own index has a build without CUDA's several gigabytes.
FROM python:3.14-slim AS cpu
RUN pip install --no-cache-dir --index-url https://download.pytorch.org/whl/cpu torch torchaudio

# PyPI's build brings CUDA's libraries, so the host needs only its driver. Triton compiles a small launcher in C.
FROM python:3.14-slim AS cuda
RUN apt-get update \
    && apt-get install -y --no-install-recommends gcc libc6-dev \
    && rm -rf /var/lib/apt/lists/* \
    && pip install --no-cache-dir torch torchaudio

FROM ${DEVICE}
COPY . /source
RUN pip install --no-cache-dir /source \
    && rm -rf /source \
    && useradd --uid 1000 --create-home --home-dir /data whisperapp
# Jobs, downloaded models and compiled kernels all go under the home folder.
USER whisperapp
ENV HOME=/data WHISPERAPP_DATA_DIR=/data
WORKDIR /data
VOLUME /data
EXPOSE 7860
HEALTHCHECK --start-period=60s CMD ["python", "-c", "import urllib.request as u; u.urlopen('http://127.0.0.1:7860/health')"]
ENTRYPOINT ["whisperapp", "serve", "--host", "0.0.0.0"]
