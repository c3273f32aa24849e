queues:
  - name: root.shop
    weight: 2
    policy: fair
    min: {cpus: 4, mem: 8GiB}
    max: {cpus: 50%, mem: 12.5%, gpus: 0}
    max_task:
      cpus: 8
      disk: 1.5GiB
    max_running_jobs: 20
    partitions: [gpu, 3]
    submit: [ana, Bo]
    preempt_after: {min: 30s, fair: 5m}
  - name: root.shop.web
    max_running_jobs: 0
    partitions: []
    preempt_after: {min: 0s}
  - name: root.lab.a
