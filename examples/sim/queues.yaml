# Three teams on 100 cpus: tender sim examples/sim/queues.yaml --report queues.html
agents:
  - {count: 10, resources: "cpus:10;mem:40960"}

queues:
  - name: root.research
  - name: root.shop
    min: {cpus: 40, mem: 160GiB}
    preempt_after: {min: 1m}
  - name: root.reports
    weight: 2
    policy: fifo
    max: {cpus: 30%, mem: 30%}

jobs:
  # Alone, research takes the whole cluster.
  - duration: 50m
    job: {name: sweep, kind: batch, command: sweep, queue: root.research, instances: 150, resources: {cpus: 2, mem: 8GiB}}

  # The shop waits a minute below its minimum, and then preempts.
  - at: 20m
    duration: 3h
    job: {name: checkout, command: serve, queue: root.shop, instances: 20, resources: {cpus: 2, mem: 8GiB}}

  # Reports wait for tasks to end, and stay within their maximum. The urgent one goes first.
  - at: 30m
    duration: 30m
    job: {name: monthly, kind: batch, command: report, queue: root.reports, instances: 45, resources: {cpus: 2, mem: 4GiB}}
  - at: 40m
    duration: 20m
    job: {name: audit, kind: batch, command: report, queue: root.reports, priority: 10, instances: 15, resources: {cpus: 2, mem: 4GiB}}
