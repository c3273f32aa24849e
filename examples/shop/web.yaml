name: web
queue: root.shop
instances: 2
fetch: [{uri: /tmp/shop/shop.py}] # into the task's own directory; on a real cluster, a URL
command: exec python3 shop.py web
env: {DATA: /tmp/shop}
ports: [{name: http}] # any free one, in $PORT_HTTP
health: {http: /, interval: 1s}
rollout: {min_healthy: 1s}
