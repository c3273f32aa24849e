# Prometheus rules for servers that are scraped as the job "tender".
groups:
  - name: tender
    rules:
      - alert: TenderDown
        expr: up{job="tender"} == 0 or absent(up{job="tender"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Tender does not answer. Tasks keep running, but none is replaced. Its log says why.

      - alert: TenderRestarting
        expr: changes(process_start_time_seconds{job="tender"}[15m]) >= 3
        labels: {severity: critical}
        annotations:
          summary: Tender keeps exiting, as on a full disk or beside a second server with its framework ID.

      - alert: TenderNotSubscribed
        expr: max by (job) (tender_subscribed) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No master has Tender subscribed. "tender status" says why.

      - alert: TenderCallsFailing
        expr: rate(tender_failed_calls_total[5m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The master keeps refusing Tender's calls, or does not answer them.

      - alert: TenderSlowCommits
        expr: rate(tender_commit_seconds_sum[5m]) / rate(tender_commit_seconds_count[5m]) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Commits take over 250 ms on average, and every write and launch waits for one.

      - alert: TenderWorkStuck
        expr: tender_pending_instances > 0 and increase(tender_launches_total[15m]) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Work waits and nothing is launched. "tender why JOB" says what it lacks.

      - alert: TenderTasksUnreachable
        expr: tender_tasks{state="TASK_UNREACHABLE"} > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Mesos cannot reach the agents of some tasks. "tender agents" shows which.

      - alert: TenderWebhookDropsEvents
        expr: increase(tender_webhook_dropped_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: A webhook's receiver will never get some events.

      - alert: TenderNoBackup
        expr: sum by (job) (increase(tender_backups_total[1d])) == 0
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: No backup has been taken for over a day.

      - alert: TenderNoLeader
        expr: tender_replica_has_leader == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A replica knows of no leader. "tender replicas" shows whom it reaches.

      - alert: TenderReplicaAway
        expr: tender_replica_answering_voters < tender_replica_voters
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A replica does not answer its leader, so the set outlasts one failure fewer.
