# Three servers on PostgreSQL, behind nginx:
#   (umask 077; set -C; echo "DATABASE_PASSWORD=$(openssl rand -hex 24)" > deploy/compose/.env)
#   docker compose -f deploy/compose/cluster.yaml up --detach --wait
name: onbeat-cluster

services:
  onbeat:
    build:
      context: ../..
      dockerfile: deploy/Dockerfile
    pull_policy: build
    deploy:
      replicas: 3
    environment:
      ONBEAT_DATABASE_URL: postgres://onbeat:${DATABASE_PASSWORD:?set it in deploy/compose/.env}@database/onbeat
      ONBEAT_PUBLIC_URL: ${ONBEAT_PUBLIC_URL:-http://127.0.0.1:8080}
      ONBEAT_TRUSTED_PROXIES: 172.28.53.2
    depends_on:
      database:
        condition: service_healthy
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped
    stop_grace_period: 30s

  database:
    image: postgres:17
    environment:
      POSTGRES_USER: onbeat
      POSTGRES_PASSWORD: ${DATABASE_PASSWORD:?set it in deploy/compose/.env}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, since the server that sets up a new database answers on the socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, onbeat]
      interval: 2s
      retries: 30
    restart: unless-stopped

  proxy:
    image: nginx:1.28-alpine
    ports: ["127.0.0.1:8080:8080"]
    volumes: ["./nginx.conf:/etc/nginx/conf.d/default.conf:ro"]
    networks:
      default:
        ipv4_address: 172.28.53.2
    depends_on:
      onbeat:
        condition: service_healthy
    restart: unless-stopped

networks:
  default:
    ipam:
      # The proxy's address lies outside the range that other containers draw from.
      config:
        - subnet: 172.28.53.0/24
          ip_range: 172.28.53.128/25

volumes:
  database:
