FROM python:3.11-slim-bookworm

# LightGBM's OpenMP runtime.
RUN apt-get update && apt-get install -y --no-install-recommends libgomp1 && rm -rf /var/lib/apt/lists/*

# The GPU variant: docker build --build-arg EXTRAS="[gpu]", and docker run --gpus all.
ARG EXTRAS=""
WORKDIR /app
COPY . .
RUN grep -v '^-e' requirements.txt > pins.txt \
    && pip install --no-cache-dir --constraint pins.txt ".${EXTRAS}" \
    && useradd --create-home --uid 1000 dxlab \
    && install -d -m 700 -o dxlab /studies

ENV DXLAB_EXAMPLES=/opt/dxlab-examples
RUN dxlab examples && chmod -R a+rX "$DXLAB_EXAMPLES"

USER 1000
WORKDIR /home/dxlab
VOLUME /studies
ENV DXLAB_WORKSPACE=/studies
EXPOSE 8501
HEALTHCHECK --start-period=30s CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8501/_stcore/health', timeout=5)"]
# It stops at once unless DXLAB_PASSWORD or an OIDC login is given.
CMD ["dxlab", "serve"]
