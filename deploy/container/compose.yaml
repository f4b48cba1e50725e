# Watches this host, and keeps the alerts in Redis:
#   docker compose -f deploy/container/compose.yaml up --build -d
name: strayflow

services:
  sensor:
    build:
      context: ../..
      dockerfile: deploy/container/Containerfile
    image: strayflow
    pull_policy: build
    command:
      - run
      - --user=nobody
      - --output=redis+unix:///run/redis/redis.sock?stream=strayflow:alerts&maxlen=50000
    depends_on:
      redis: {condition: service_healthy}
    restart: unless-stopped
    # The host's packets, process ids and cgroups.
    network_mode: host
    pid: host
    cgroup: host
    read_only: true
    cap_drop: [ALL]
    cap_add: [NET_RAW, BPF, PERFMON, NET_ADMIN, SYS_PTRACE, DAC_READ_SEARCH, SETUID, SETGID,
              SYS_ADMIN] # the last is for reading agents' TLS
    security_opt:
      - no-new-privileges:true
      # The engine's profiles forbid reading /proc of processes outside the container.
      - apparmor:unconfined
      - label:disable
    ulimits:
      core: 0
    volumes:
      - state:/var/lib/strayflow
      - redis:/run/redis:ro
      - /etc/passwd:/etc/passwd:ro # for the names of the host's users
      - /sys/fs/bpf:/sys/fs/bpf # so that the rules of --enforce block outlast a crash

  # It has no network, so the agents that are watched cannot reach their own alerts.
  redis:
    image: docker.io/library/redis:7
    command: >-
      redis-server --port 0 --unixsocket /data/redis.sock --unixsocketperm 666 --appendonly yes
      --maxmemory 256mb --maxmemory-policy noeviction
    user: redis
    restart: unless-stopped
    network_mode: none
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    healthcheck:
      test: [CMD, redis-cli, -s, /data/redis.sock, ping]
      interval: 5s
    volumes:
      - redis:/data

volumes:
  state:
  redis:
