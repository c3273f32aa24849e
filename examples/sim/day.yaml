# A working day on a small cluster: tender sim examples/sim/day.yaml --report day.html
agents:
  - {hostname: r1, count: 6, resources: "cpus:16;mem:65536;ports:[31000-31099]", attributes: "rack:r1"}
  - {hostname: r2, count: 6, resources: "cpus:16;mem:65536;ports:[31000-31099]", attributes: "rack:r2"}
  - {hostname: gpu, count: 2, resources: "cpus:32;mem:131072;gpus:4", attributes: "rack:r2"}

jobs:
  # Without a duration, tasks never end.
  - job: &web
      name: web
      command: serve
      instances: 8
      resources: {cpus: 2, mem: 4GiB}
      ports: [{name: http}]
      constraints: [{attribute: rack, op: group_by}]
  # The same name again updates the service.
  - at: 3h
    job: {<<: *web, instances: 24}
  - at: 7h
    job: *web

  - at: 30m
    duration: 25m
    job: {name: etl, kind: batch, command: etl, instances: 200, resources: {cpus: 3, mem: 6GiB}}
  - at: 1h
    duration: 2h
    job: {name: train, kind: batch, command: train, instances: 12, resources: {cpus: 6, mem: 24GiB, gpus: 1}}
  - at: 4h
    duration: 50m
    job: {name: index, kind: batch, command: index, instances: 60, resources: {cpus: 2, mem: 26GiB}}

  # No agent is large enough, and the result says so.
  - at: 5h
    duration: 1h
    job: {name: graph, kind: batch, command: graph, resources: {cpus: 8, mem: 192GiB}}
