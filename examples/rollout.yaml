# A service with a health check, whose changes are tried on one instance first:
#
#   tender dev -f examples/rollout.yaml
#
# Change COLOUR, and in another terminal:
#
#   tender apply -f examples/rollout.yaml --wait    # stops when the canary is healthy
#   tender promote shop --wait                      # or: tender rollback shop
#   tender history shop
#
# With COLOUR: "" the new task fails, and at the deadline Tender reverts by itself.
name: shop
instances: 3
env:
  COLOUR: blue
command: |
  [ -n "$COLOUR" ] || { echo "COLOUR is not set" >&2; exit 1; }
  echo "opening the $COLOUR shop"
  sleep 1
  touch open
  exec sleep 100000
# A web server would have ports: [{name: http}] and health: {http: /healthz}.
health: {command: test -e open, interval: 1s}
rollout:
  canary: 1
  max_surge: 2
  min_healthy: 1s
  deadline: 30s
leave_delay: 1s
