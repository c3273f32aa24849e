# Development clusters; see docs/compose.md.
#
#   docker compose up                 ZooKeeper, a Mesos master, two agents and Tender
#   docker compose up tender-local    Tender and its local cluster, without Mesos

# Asks for path $2 on port $1 with bash alone, as not every image has curl.
# It reads the whole reply, or Mesos would log a warning for each check.
x-get: &get >-
  exec 3<>/dev/tcp/127.0.0.1/$$1 &&
  printf 'GET %s HTTP/1.1\r\nHost: 127.0.0.1\r\nConnection: close\r\n\r\n' $$2 >&3 &&
  read -r _ status _ <&3 && cat <&3 >/dev/null && test $$status = 200

x-check: &check
  interval: 2s
  timeout: 10s
  retries: 15
  start_period: 1m

# Both clusters have the same two agents. Their ports are published under the
# same numbers, so a task's port is also its port on the host.
x-agents:
  - &resources-1 cpus:2;mem:2048;disk:4096;cpus(prod):1;mem(prod):512;ports:[${AGENT_1_PORTS:-31000-31009}]
  - &resources-2 cpus:2;mem:2048;disk:4096;ports:[${AGENT_2_PORTS:-31010-31019}]
  - &attributes-1 rack:r1;disk_type:ssd
  - &attributes-2 rack:r2;disk_type:hdd
  - &ports-1 127.0.0.1:${AGENT_1_PORTS:-31000-31009}:${AGENT_1_PORTS:-31000-31009}
  - &ports-2 127.0.0.1:${AGENT_2_PORTS:-31010-31019}:${AGENT_2_PORTS:-31010-31019}

x-build: &build
  context: .
  args:
    GO_IMAGE: ${GO_IMAGE:-golang:1.26-bookworm}
    BASE_IMAGE: ${BASE_IMAGE:-debian:bookworm-slim}
    GOPROXY: ${GOPROXY:-}

x-tender: &tender
  build: *build
  restart: on-failure
  # The token is put in its place only when it is whole and in force.
  entrypoint:
    - sh
    - -ec
    - |
      if [ ! -s admin.token ]; then
        umask 077
        tender token admin --level admin >admin.token.new
        mv admin.token.new admin.token
      fi
      exec tender server
  ports:
    - 127.0.0.1:${API_PORT:-7050}:7050
  healthcheck:
    <<: *check
    test: [CMD, bash, -c, *get, get, "7050", /readyz]

x-tender-settings: &tender-settings
  TENDER_LISTEN: 0.0.0.0:7050
  TENDER_ROLES: "*,prod"
  TENDER_USAGE_INTERVAL: 5s
  TENDER_DATA_DIR: /var/lib/tender/data
  TENDER_TOKENS: /var/lib/tender/tokens
  TENDER_TOKEN_FILE: /var/lib/tender/admin.token

x-agent: &agent
  image: ${MESOS_AGENT_IMAGE:-mesosphere/mesos-slave:1.7.1}
  entrypoint: [mesos-slave]
  init: true
  restart: on-failure
  depends_on:
    master: {condition: service_healthy}
  healthcheck:
    <<: *check
    test: [CMD, bash, -c, *get, get, "5051", /health]

# Plain processes without cgroups, so an agent needs no privileges.
x-agent-settings: &agent-settings
  MESOS_MASTER: zk://zookeeper:2181/mesos
  MESOS_WORK_DIR: /var/lib/mesos
  MESOS_CONTAINERIZERS: mesos
  MESOS_LAUNCHER: posix
  MESOS_ISOLATION: posix/cpu,posix/mem
  MESOS_SWITCH_USER: "false"
  MESOS_SYSTEMD_ENABLE_SUPPORT: "false"

services:
  zookeeper:
    image: ${ZOOKEEPER_IMAGE:-zookeeper:3.4.13}
    networks: [mesos]
    volumes:
      - zookeeper:/data
      - zookeeper-log:/datalog
    healthcheck:
      <<: *check
      test: [CMD, bash, -c, "exec 3<>/dev/tcp/127.0.0.1/2181 && printf srvr >&3 && grep -q ^Mode: <&3"]

  master:
    image: ${MESOS_MASTER_IMAGE:-mesosphere/mesos-master:1.7.1}
    entrypoint: [mesos-master]
    # A master ends itself when it loses its session with ZooKeeper.
    restart: on-failure
    environment:
      MESOS_ZK: zk://zookeeper:2181/mesos
      MESOS_QUORUM: "1"
      MESOS_REGISTRY: replicated_log
      MESOS_HOSTNAME: master
      MESOS_WORK_DIR: /var/lib/mesos
    networks: [mesos]
    ports:
      - 127.0.0.1:${MASTER_PORT:-5050}:5050
    volumes:
      - master:/var/lib/mesos
    depends_on:
      zookeeper: {condition: service_healthy}
    healthcheck:
      <<: *check
      test: [CMD, bash, -c, *get, get, "5050", /health]

  agent-1:
    <<: *agent
    environment:
      <<: *agent-settings
      MESOS_HOSTNAME: agent-1
      MESOS_RESOURCES: *resources-1
      MESOS_ATTRIBUTES: *attributes-1
    networks:
      mesos: {ipv4_address: "${MESOS_NET:-10.70.50}.11"}
    ports: [*ports-1]
    volumes:
      - agent-1:/var/lib/mesos

  agent-2:
    <<: *agent
    environment:
      <<: *agent-settings
      MESOS_HOSTNAME: agent-2
      MESOS_RESOURCES: *resources-2
      MESOS_ATTRIBUTES: *attributes-2
    networks:
      mesos: {ipv4_address: "${MESOS_NET:-10.70.50}.12"}
    ports: [*ports-2]
    volumes:
      - agent-2:/var/lib/mesos

  tender:
    <<: *tender
    environment:
      <<: *tender-settings
      TENDER_MASTER: zk://zookeeper:2181/mesos
    networks: [mesos]
    volumes:
      - tender:/var/lib/tender
    depends_on:
      agent-1: {condition: service_healthy}
      agent-2: {condition: service_healthy}

  local-cluster:
    profiles: [local]
    build: *build
    init: true
    restart: on-failure
    environment:
      TENDER_AGENT_1_RESOURCES: *resources-1
      TENDER_AGENT_2_RESOURCES: *resources-2
      TENDER_AGENT_1_ATTRIBUTES: *attributes-1
      TENDER_AGENT_2_ATTRIBUTES: *attributes-2
    entrypoint:
      - sh
      - -ec
      - |
        exec tender local-cluster --listen 0.0.0.0:5050 --advertise local-cluster --data-dir cluster --agents - <<EOF
        agents:
          - {hostname: agent-1, resources: "$$TENDER_AGENT_1_RESOURCES", attributes: "$$TENDER_AGENT_1_ATTRIBUTES"}
          - {hostname: agent-2, resources: "$$TENDER_AGENT_2_RESOURCES", attributes: "$$TENDER_AGENT_2_ATTRIBUTES"}
        EOF
    ports: [*ports-1, *ports-2]
    volumes:
      - local-cluster:/var/lib/tender
    healthcheck:
      <<: *check
      test: [CMD, bash, -c, *get, get, "5050", /health]

  tender-local:
    <<: *tender
    profiles: [local]
    environment:
      <<: *tender-settings
      TENDER_MASTER: http://local-cluster:5050
    volumes:
      - tender-local:/var/lib/tender
    depends_on:
      local-cluster: {condition: service_healthy}

# The agents have fixed addresses, as a master shuts down one that comes back with another.
networks:
  mesos:
    ipam:
      config:
        - subnet: ${MESOS_NET:-10.70.50}.0/24
          ip_range: ${MESOS_NET:-10.70.50}.128/25

volumes:
  zookeeper:
  zookeeper-log:
  master:
  agent-1:
  agent-2:
  tender:
  local-cluster:
  tender-local:
