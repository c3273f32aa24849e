# Every key.
name: web
kind: batch
command: |
  echo "café $PORT_HTTP"
  sleep 1
instances: 3
resources:
  cpus: 0.5
  mem: 1GiB
  disk: 512
  gpus: 1
  licences: 2
ports:
  - name: http
  - name: admin-ui
    host: 31005
  - {}
role: prod/shop
reserved_only: true
env:
  MODE: fast
  PORT: 8080
  DEBUG: yes
  VERSION: 1.10
fetch:
  - uri: https://example.com/app.tgz
    cache: true
  - uri: /opt/tool
    extract: false
    executable: true
user: nobody
labels:
  team: shop
constraints:
  - attribute: hostname
    op: unique
  - attribute: rack
    op: like
    value: r[12]
  - attribute: rack
    op: max_per
    value: 2
placement: spread
kill_grace: 30s
replace_after: 1h
on_demand: true
queue: root.shop
priority: -5
partition: gpu
