# A service and a schedule that need nothing but a shell:
#
#   tender dev -f examples/clock.yaml
#   tender logs -f clock
#   tender status chime

# Two tasks that are kept running. Try "tender kill" on one.
name: clock
instances: 2
command: while :; do echo "it is $(date +%T) on $HOST"; sleep 5; done
---
# A run at each full minute from nine to five in Tokyo, and whenever you say "tender run chime".
name: chime
schedule: "* 9-16 * * *"
timezone: Asia/Tokyo
command: echo "chime number $TENDER_RUN"
