# A pipeline in the shape of a diamond. It runs once when it is applied:
#
#   tender apply -f examples/pipeline.yaml --wait
#   tender status report           # draws it
#   tender run extract --wait      # another round

# Add a schedule here, such as "30 2 * * *", and the whole pipeline follows it.
name: extract
kind: batch
command: echo "extracted, in run $TENDER_RUN"
---
# An array: four parts, two at a time. A part that fails is tried twice more.
name: clean
after: [extract]
instances: 4
parallelism: 2
retries: 2
command: echo "cleaned part $TENDER_INSTANCE of $TENDER_INSTANCES"
---
name: count
after: [extract]
timeout: 10m
command: echo "counted"
---
# It waits for both, from the same run of extract.
name: report
after: [clean, count]
command: echo "report number $TENDER_RUN"
