FROM python:3.12-slim-bookworm

COPY . /source
RUN pip install --no-cache-dir "/source[qdrant,serve]" && rm -r /source

RUN useradd --create-home synapse
USER synapse
WORKDIR /home/synapse

EXPOSE 8000
HEALTHCHECK --interval=10s --start-period=30s \
    CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz')"]
CMD ["synapse", "serve", "--host", "0.0.0.0"]
