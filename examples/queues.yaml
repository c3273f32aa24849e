# Two teams share a cluster: "tender dev --queues examples/queues.yaml", or "tender queues apply -f".
# A job chooses its queue with "queue: root.shop".
queues:
  # The shop gets half whenever it asks, and does not wait long for it.
  - name: root.shop
    min: {cpus: 50%}
    max: {cpus: 75%}
    preempt_after: {min: 2s}

  # Research may have all that is idle, one job after the other.
  - name: root.research
    policy: fifo
    max_task: {cpus: 2, mem: 4GiB}
