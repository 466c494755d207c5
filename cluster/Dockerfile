# From the repository's root: docker build -f cluster/Dockerfile -t REGISTRY/neurjudge:0.1.0 .
# PyPI's torch brings its own CUDA libraries, so the host needs only NVIDIA's driver and container toolkit.
FROM python:3.14-slim

# KubeRay's probes use wget, `ray up` uses ssh and rsync, and gensim and the static path need a compiler.
RUN apt-get update \
 && apt-get install -y --no-install-recommends g++ openssh-client rsync wget \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --create-home --uid 1000 ray

WORKDIR /opt/neurjudge
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY neurjudge neurjudge
COPY scripts scripts
# boto3 is for the autoscaler of cluster/aws.yaml.
RUN pip install --no-cache-dir --constraint constraints.txt . boto3 \
 && PIP_NO_CACHE_DIR=1 python scripts/install_gensim.py
COPY jobs jobs

ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0
USER 1000
