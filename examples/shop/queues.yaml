queues:
  - name: root.shop
    weight: 3
  - name: root.reports
    max: {cpus: 1}
