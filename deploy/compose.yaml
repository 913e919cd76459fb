# Two nodes on PostgreSQL, behind a load balancer at http://localhost:3000. docs/nodes.md says how to start it.
name: synapse

x-node: &node
  build: ..
  restart: unless-stopped
  stop_grace_period: 40s
  depends_on:
    postgres:
      condition: service_healthy
  # Provider keys and any other settings.
  env_file: .env
  environment:
    SYNAPSE_DATABASE_URL: postgres://synapse:${POSTGRES_PASSWORD:?put it in .env}@postgres/synapse
    SYNAPSE_SECRET_KEY: ${SYNAPSE_SECRET_KEY:?put it in .env}
    SYNAPSE_PUBLIC_URL: ${SYNAPSE_PUBLIC_URL:-http://localhost:3000}
    SYNAPSE_DRAIN_SECONDS: "30"
    SYNAPSE_LOG_FORMAT: json

services:
  postgres:
    image: pgvector/pgvector:pg17
    restart: unless-stopped
    environment:
      POSTGRES_USER: synapse
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?put it in .env}
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      # Over TCP, since the server that sets up a new database listens only on its socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, synapse]
      interval: 2s
      retries: 30

  node1:
    <<: *node
    volumes: [node1:/data]

  node2:
    <<: *node
    volumes: [node2:/data]

  balancer:
    image: haproxy:3.2-alpine
    restart: unless-stopped
    depends_on: [node1, node2]
    ports: ["127.0.0.1:3000:3000"]
    volumes: [./haproxy.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro]

volumes:
  postgres:
  node1:
  node2:
