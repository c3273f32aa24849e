# A day of services that reserve alike, of which some run hot and others idle.
# Compare: tender sim examples/sim/usage.yaml, and the same with --ignore-usage.
until: 24h
server: {shuffle: on, place_by_usage: true}
agents:
  - {hostname: node, count: 40, resources: "cpus:16;mem:65536"}
jobs:
  - usage: [{cpus: 0.05, mem: 600}]
    job: {name: archive, command: serve, instances: 120, placement: pack, resources: {cpus: 1, mem: 2GiB}}
  - usage: [{cpus: 0.1, mem: 1GiB}]
    job: {name: admin, command: serve, instances: 60, resources: {cpus: 1, mem: 2GiB}}
  # Quiet at night, and far above its reservation by day.
  - usage: [{cpus: 0.3, mem: 1GiB}, {at: 6h}, {at: 10h, cpus: 2.5}, {at: 20h}, {at: 23h, cpus: 0.3}]
    job: {name: shop, command: serve, instances: 60, resources: {cpus: 1, mem: 2GiB}}
  - at: 1h
    usage: [{cpus: 0.5, mem: 1GiB}, {at: 4h}, {at: 5h, cpus: 3}]
    job: {name: search, command: serve, instances: 24, placement: pack, resources: {cpus: 1, mem: 2GiB}}
  # Its memory grows all day.
  - at: 2h
    usage: [{cpus: 0.2, mem: 1GiB}, {at: 20h, mem: 7GiB}]
    job: {name: cache, command: serve, instances: 30, placement: pack, resources: {cpus: 1, mem: 2GiB}}
  # Busy for half of every hour.
  - at: 8h
    usage: [{cpus: 2.5, mem: 1GiB}, {at: 30m}, {at: 31m, cpus: 0.2}, {at: 59m}]
    repeat: 1h
    job: {name: encoder, command: serve, instances: 20, placement: pack, resources: {cpus: 1, mem: 2GiB}}
