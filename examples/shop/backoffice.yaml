name: worker
queue: root.shop
fetch: [{uri: /tmp/shop/shop.py}]
command: exec python3 shop.py worker
env: {DATA: /tmp/shop}
rollout: {min_healthy: 1s}
---
# The pipeline: export runs each night, and report when that has succeeded.
name: export
queue: root.reports
schedule: "30 2 * * *"
timezone: Europe/Berlin
fetch: [{uri: /tmp/shop/shop.py}]
command: python3 shop.py export
env: {DATA: /tmp/shop}
---
name: report
queue: root.reports
after: [export]
fetch: [{uri: /tmp/shop/shop.py}]
command: python3 shop.py report
env: {DATA: /tmp/shop}
