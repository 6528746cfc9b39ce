# Neo4j with its Browser, and Qdrant:   docker compose up --detach --wait
# The same, and the HTTP service:       docker compose --profile service up --detach --wait
# Secrets come from .env: start from .env.example.
name: synapse

services:
  neo4j:
    image: neo4j:5.26.30
    restart: unless-stopped
    # No env_file here: the image reads nearly every NEO4J_* variable as a server setting.
    environment:
      NEO4J_AUTH: neo4j/${SYNAPSE_NEO4J_PASSWORD:?put one of 8 or more characters in .env}
      NEO4J_server_memory_heap_max__size: 2g
      NEO4J_server_memory_pagecache_size: 1g
      NEO4J_dbms_usage__report_enabled: "false"
      NEO4J_client_allow__telemetry: "false"
      # Keeps Browser from loading its analytics scripts.
      NEO4J_dbms_security_http__static__content__security__policy__header: >-
        default-src 'self' data:; style-src 'self' 'unsafe-inline'; frame-ancestors 'none';
        connect-src 'self' ws://127.0.0.1:7687 ws://localhost:7687
    ports:
      - 127.0.0.1:7474:7474
      - 127.0.0.1:7687:7687
    volumes:
      - neo4j:/data
    healthcheck:
      test: [CMD, wget, --quiet, --spider, "http://127.0.0.1:7474"] # HTTP comes up after Bolt
      interval: 10s
      start_period: 2m

  qdrant:
    image: qdrant/qdrant:v1.20.2
    restart: unless-stopped
    environment:
      QDRANT__SERVICE__API_KEY: ${SYNAPSE_QDRANT_API_KEY:?put one in .env}
      QDRANT__SERVICE__ENABLE_CORS: "false"
      QDRANT__TELEMETRY_DISABLED: "true"
    ports:
      - 127.0.0.1:6333:6333
    volumes:
      - qdrant:/qdrant/storage
    healthcheck:
      test: [CMD, bash, -c, "exec 3<>/dev/tcp/127.0.0.1/6333"] # the image has no curl or wget
      interval: 10s
      start_period: 30s

  service:
    profiles: [service]
    build: .
    restart: unless-stopped
    depends_on:
      neo4j: {condition: service_healthy}
      qdrant: {condition: service_healthy}
    environment:
      SYNAPSE_API_KEY: ${SYNAPSE_API_KEY:-} # the service refuses to start without one
      SYNAPSE_NEO4J_URI: bolt://neo4j:7687
      SYNAPSE_NEO4J_PASSWORD: ${SYNAPSE_NEO4J_PASSWORD}
      SYNAPSE_QDRANT_URL: http://qdrant:6333
      SYNAPSE_QDRANT_API_KEY: ${SYNAPSE_QDRANT_API_KEY}
      SYNAPSE_DECODER: ${SYNAPSE_DECODER:-}
      SYNAPSE_LLM_BASE_URL: ${SYNAPSE_LLM_BASE_URL:-}
      SYNAPSE_LLM_API_KEY: ${SYNAPSE_LLM_API_KEY:-}
      OPENAI_API_KEY: ${OPENAI_API_KEY:-}
      GOOGLE_API_KEY: ${GOOGLE_API_KEY:-}
    ports:
      - 127.0.0.1:8000:8000

volumes:
  neo4j:
  qdrant:
