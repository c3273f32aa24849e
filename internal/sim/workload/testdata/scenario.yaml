until: 2h
agents:
  - hostname: a
    count: 2
    resources: "cpus:4;mem:4096"
jobs:
  - job: {name: web, command: serve, instances: 2}
  - at: 90s
    duration: 10m
    job:
      name: work
      command: work
      resources: {cpus: 2, mem: 1GiB}
  - at: 1h
    job: {name: web, command: serve, instances: 3}
