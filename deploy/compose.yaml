# Everything on one machine, with every port on loopback. See docs/deployment.md.
name: streamproc

x-streamproc: &streamproc
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  restart: unless-stopped
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 30s
  depends_on:
    kafka: { condition: service_healthy }
    redis: { condition: service_healthy }

# A setting with no value is taken from your environment, or else keeps its default.
x-settings: &settings
  STREAMPROC_KAFKA: kafka:19092
  STREAMPROC_REDIS: redis://redis:6379
  STREAMPROC_NAME:
  STREAMPROC_EARLY_VOTES:
  STREAMPROC_MIN_VOTES:
  STREAMPROC_HORIZON:
  STREAMPROC_POPULAR:
  STREAMPROC_LIKE_HORIZON:
  STREAMPROC_POPULAR_LIKES:
  STREAMPROC_TOP:
  STREAMPROC_RANK_WINDOW:
  STREAMPROC_MODEL:
  STREAMPROC_TIMEZONE:

services:
  kafka:
    image: apache/kafka:4.1.1
    restart: unless-stopped
    ports: ["127.0.0.1:9092:9092"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: INSIDE://:19092,HOST://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_LOG_RETENTION_HOURS: 1440
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:19092"]
      interval: 15s
      timeout: 15s
      start_period: 60s

  redis:
    image: redis:8.2
    restart: unless-stopped
    # Eviction would lose state silently. The second of writes that a crash can lose is read again from Kafka.
    # Values come compressed already.
    command:
      [redis-server, --appendonly, "yes", --appendfsync, everysec, --maxmemory-policy, noeviction, --rdbcompression, "no"]
    volumes: ["redis:/data"]
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 5s
      start_period: 60s

  worker:
    <<: *streamproc
    command: [run, --host, 0.0.0.0, --port, "9100"]
    environment: *settings
    deploy:
      replicas: 2
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:9100/readyz')"]
      interval: 10s
      start_period: 180s

  dashboard:
    <<: *streamproc
    command: [serve, --host, 0.0.0.0, --port, "8080"]
    ports: ["127.0.0.1:8080:8080"]
    environment:
      <<: *settings
      STREAMPROC_TOKEN: ${STREAMPROC_TOKEN:?set it to the output of openssl rand -hex 24}
      STREAMPROC_READ_TOKEN:
      STREAMPROC_ITEM_URL:
      STREAMPROC_HALF_LIFE:
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8080/readyz')"]
      interval: 10s
      start_period: 60s

  # Starts only with `--profile sink`, since it needs your own database.
  sink:
    <<: *streamproc
    profiles: [sink]
    command: [sink, --host, 0.0.0.0, --port, "9101"]
    extra_hosts: ["host.docker.internal:host-gateway"]
    environment:
      <<: *settings
      STREAMPROC_DATABASE:
      STREAMPROC_TABLE:
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:9101/readyz')"]
      interval: 10s
      start_period: 60s

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus

  grafana:
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set it to a password for Grafana}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/streamproc/dashboard.json
    volumes:
      - ./grafana/datasource.yaml:/etc/grafana/provisioning/datasources/streamproc.yaml:ro
      - ./grafana/provider.yaml:/etc/grafana/provisioning/dashboards/streamproc.yaml:ro
      - ./grafana/dashboard.json:/etc/streamproc/dashboard.json:ro
      - grafana:/var/lib/grafana

volumes:
  kafka:
  redis:
  prometheus:
  grafana:
