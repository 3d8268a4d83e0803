# A server, two workers and PostgreSQL on one host. See docs/deployment.md.
name: outlade

x-outlade: &outlade
  build: .
  init: true
  restart: unless-stopped
  # Longer than drain_seconds, so that running jobs finish or are handed back.
  stop_grace_period: 40s
  environment:
    OUTLADE_DATABASE_URL: postgresql://outlade:${POSTGRES_PASSWORD:?set it in .env}@postgres/outlade
  volumes:
    - ./deploy/outlade.toml:/etc/outlade/outlade.toml:ro
    # The signing key and the store, which all of them share.
    - home:/var/lib/outlade
  depends_on:
    postgres:
      condition: service_healthy

services:
  server:
    <<: *outlade
    command: [serve, --host, 0.0.0.0, --workers, "0"]
    ports:
      - 127.0.0.1:8642:8642
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request as web; web.urlopen("http://127.0.0.1:8642/readyz")
      interval: 10s
      start_period: 30s

  worker:
    <<: *outlade
    command: [worker]
    deploy:
      replicas: 2

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: outlade
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP: while it first sets itself up, it already answers on its socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, outlade]
      interval: 2s
      retries: 30

volumes:
  home:
  postgres:
