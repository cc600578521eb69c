# docker compose up --scale worker=4
# NBSTREAM_TOKEN=a-secret docker compose --profile http up    also serves the API and the dashboard
name: nbstream

x-client: &client
  environment:
    NBSTREAM_REDIS_URL: redis://redis:6379/0
    NBSTREAM_TOKEN: ${NBSTREAM_TOKEN:-}
  depends_on:
    redis:
      condition: service_healthy

services:
  redis:
    image: redis:7.4
    command: [redis-server, --appendonly, "yes", --maxmemory-policy, noeviction]
    volumes: [redis-data:/data]
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 2s
      retries: 60
    restart: unless-stopped

  worker:
    <<: *client
    build: {context: ., dockerfile: worker/Dockerfile}
    command: [python, -m, worker]
    stop_grace_period: 70s
    restart: unless-stopped

  producer:
    <<: *client
    build: {context: ., dockerfile: producer/Dockerfile}
    command: [python, -m, producer, --rate, "50"]

  http:
    <<: *client
    profiles: [http]
    build: {context: ., dockerfile: producer/Dockerfile}
    command: [nbstream, serve, --host, 0.0.0.0, --port, "8000"]
    ports: ["127.0.0.1:8000:8000"]
    restart: on-failure:3

volumes:
  redis-data:
