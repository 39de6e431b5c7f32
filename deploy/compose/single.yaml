# One server on SQLite:
#   docker compose -f deploy/compose/single.yaml up --detach --wait
name: onbeat

services:
  onbeat:
    build:
      context: ../..
      dockerfile: deploy/Dockerfile
    pull_policy: build
    environment:
      ONBEAT_PUBLIC_URL: ${ONBEAT_PUBLIC_URL:-http://127.0.0.1:8080}
    ports: ["127.0.0.1:8080:8080"]
    volumes: ["data:/var/lib/onbeat"]
    tmpfs: ["/tmp:mode=1777"]
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped
    stop_grace_period: 30s

volumes:
  data:
