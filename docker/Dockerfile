# From the top of the checkout:
#   docker build -f docker/Dockerfile --target cpu -t lrframe:cpu .
#   docker build -f docker/Dockerfile --target cuda -t lrframe:cuda .
ARG BASE=debian:bookworm-slim
FROM ${BASE} AS python
# hadolint ignore=DL3008
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates python3-venv tini \
 && rm -rf /var/lib/apt/lists/* \
 && python3 -m venv /opt/venv \
 && useradd --create-home --uid 1000 lrframe \
 && install -d -o lrframe /work
ENV PATH=/opt/venv/bin:$PATH PIP_NO_CACHE_DIR=1
WORKDIR /work
# tini hands SIGTERM on. As process 1, Python would ignore it outside training.
ENTRYPOINT ["tini", "--", "lrframe"]
CMD ["--help"]

FROM python AS wheel
COPY . /source
RUN pip wheel --no-deps --wheel-dir /wheel /source

# PyPI's torch brings its CUDA libraries, so the host needs only a driver.
FROM python AS cuda
RUN pip install torch==2.14.1 torchvision==0.29.1
COPY --from=wheel /wheel /wheel
# hadolint ignore=DL3013
RUN pip install "$(echo /wheel/*.whl)[all]"
ENV NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 1000

FROM python AS cpu
RUN pip install --index-url https://download.pytorch.org/whl/cpu torch==2.14.1 torchvision==0.29.1
COPY --from=wheel /wheel /wheel
# hadolint ignore=DL3013
RUN pip install "$(echo /wheel/*.whl)[all]"
USER 1000
