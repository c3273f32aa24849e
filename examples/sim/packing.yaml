# How many agents do these services need? Compare with placement: spread.
agents:
  - {count: 40, resources: "cpus:32;mem:131072"}

jobs:
  - job: {name: cache, command: cache, instances: 30, resources: {cpus: 1, mem: 24GiB}, placement: pack}
  - job: {name: api, command: api, instances: 100, resources: {cpus: 2, mem: 4GiB}, placement: pack}
  - job: {name: encode, command: encode, instances: 40, resources: {cpus: 8, mem: 8GiB}, placement: pack}
