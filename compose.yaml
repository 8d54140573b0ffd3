# farz with its store in PostgreSQL. docs/how-to/run-a-service.md has the steps.
services:
  farz:
    build: .
    command:
      - serve
      - /model
      - --host=0.0.0.0
      - --workers=2
      - --review-db=postgresql://farz@store/farz
      - --allow-host=${FARZ_HOST:-localhost}
    environment:
      PGPASSWORD: ${FARZ_DB_PASSWORD:?Set FARZ_DB_PASSWORD to a long random secret}
    volumes:
      - ${FARZ_MODEL:-./model}:/model:ro
    ports:
      - 127.0.0.1:8000:8000 # for a proxy with TLS on this machine
    depends_on:
      store:
        condition: service_healthy
    restart: unless-stopped
    stop_grace_period: 2m

  store:
    image: postgres:17
    environment:
      POSTGRES_USER: farz
      POSTGRES_PASSWORD: ${FARZ_DB_PASSWORD:?Set FARZ_DB_PASSWORD to a long random secret}
    volumes:
      - store:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=farz]
      interval: 5s
    restart: unless-stopped

volumes:
  store:
