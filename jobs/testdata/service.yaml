# The keys of containers and services.
name: db
image: example.com:5000/team/postgres:17.2
args: [postgres, -d, 2]
network: bridge
volumes:
  - host: /etc/ssl
    container: /ssl
    read_only: true
  - {host: data, container: /var/lib/db}
instances: 4
ports: [{name: sql, container: 5432}, {name: admin}]
role: prod
secrets:
  PASSWORD: db-password
owner: ana
health:
  http: /healthz?deep=1
  port: admin
  interval: 2s
  timeout: 1s
  grace: 1m30s
  failures: 5
rollout:
  max_surge: 0
  max_unavailable: 25%
  canary: 1
  min_healthy: 20s
  deadline: 30m
  auto_revert: false
leave_delay: 3s
persistent:
  path: data
  size: 2GiB
shuffle: false
