# Constraints, a reservation and a job that runs when asked:
#
#   tender dev --agents examples/agents.yaml -f examples/placement.yaml
#   tender tasks
#   tender run audit --wait
#   tender scale cache 4 && tender why cache

# At most one on each agent, so a fourth instance has to wait.
name: cache
instances: 3
command: echo "cache $TENDER_INSTANCE is on $HOST"; exec sleep 1000000
constraints: [{attribute: hostname, op: unique}]
---
# Takes only what is reserved for prod, which one agent has.
name: billing
role: prod
reserved_only: true
resources: {cpus: 1, mem: 512MiB}
ports: [{name: admin}]
command: echo "billing has port $PORT_ADMIN on $HOST"; exec sleep 1000000
---
name: audit
on_demand: true
constraints: [{attribute: rack, op: is, value: r1}]
command: echo "run $TENDER_RUN of the audit, on $HOST"
