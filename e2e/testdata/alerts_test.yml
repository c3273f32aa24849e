# In each test one series is in trouble and another is not.
rule_files: [../../deploy/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="tender", instance="a"}', values: 1 1 0x10}
      - {series: 'up{job="tender", instance="b"}', values: 1x12}
    promql_expr_test:
      - expr: ALERTS{alertname="TenderDown"}
        eval_time: 5m
        exp_samples: [{value: 1, labels: 'ALERTS{alertname="TenderDown", alertstate="firing", job="tender", instance="a", severity="critical"}'}]
  - interval: 1m
    input_series:
      - {series: 'process_start_time_seconds{job="tender", instance="a"}', values: 1+60x5}
      - {series: 'process_start_time_seconds{job="tender", instance="b"}', values: 1 1 120x4}
    promql_expr_test:
      - expr: ALERTS{alertname="TenderRestarting"}
        eval_time: 5m
        exp_samples: [{value: 1, labels: 'ALERTS{alertname="TenderRestarting", alertstate="firing", job="tender", instance="a", severity="critical"}'}]
  - interval: 1m
    input_series:
      - {series: 'tender_subscribed{job="a"}', values: 1 0x10}
      - {series: 'tender_subscribed{job="b", instance="1"}', values: 0x11}
      - {series: 'tender_subscribed{job="b", instance="2"}', values: 1x11}
    promql_expr_test:
      - expr: ALERTS{alertname="TenderNotSubscribed"}
        eval_time: 10m
        exp_samples: [{value: 1, labels: 'ALERTS{alertname="TenderNotSubscribed", alertstate="firing", job="a", severity="critical"}'}]
  - interval: 1m
    input_series:
      - {series: 'tender_failed_calls_total{instance="a"}', values: 0+1x20}
      - {series: 'tender_failed_calls_total{instance="b"}', values: 0 0 9x20}
    promql_expr_test:
      - expr: ALERTS{alertname="TenderCallsFailing"}
        eval_time: 20m
        exp_samples: [{value: 1, labels: 'ALERTS{alertname="TenderCallsFailing", alertstate="firing", instance="a", severity="warning"}'}]
  - interval: 1m
    input_series:
      - {series: 'tender_commit_seconds_sum{instance="a"}', values: 0+30x15}
      - {series: 'tender_commit_seconds_count{instance="a"}', values: 0+60x15}
      - {series: 'tender_commit_seconds_sum{instance="b"}', values: 0+30x15}
      - {series: 'tender_commit_seconds_count{instance="b"}', values: 0+6000x15}
    promql_expr_test:
      - expr: ALERTS{alertname="TenderSlowCommits"}
        eval_time: 15m
        exp_samples: [{value: 1, labels: 'ALERTS{alertname="TenderSlowCommits", alertstate="firing", instance="a", severity="warning"}'}]
  - interval: 1m
    input_series:
      - {series: 'tender_pending_instances{instance="a"}', values: 5x20}
      - {series: 'tender_launches_total{instance="a"}', values: 7x20}
      - {series: 'tender_pending_instances{instance="b"}', values: 5x20}
      - {series: 'tender_launches_total{instance="b"}', values: 0+1x20}
    promql_expr_test:
      - expr: ALERTS{alertname="TenderWorkStuck"}
        eval_time: 20m
        exp_samples: [{value: 1, labels: 'ALERTS{alertname="TenderWorkStuck", alertstate="firing", instance="a", severity="warning"}'}]
  - interval: 1m
    input_series:
      - {series: 'tender_tasks{state="TASK_UNREACHABLE"}', values: 0 2x20}
      - {series: 'tender_tasks{state="TASK_RUNNING"}', values: 9x20}
    promql_expr_test:
      - expr: ALERTS{alertname="TenderTasksUnreachable"}
        eval_time: 20m
        exp_samples: [{value: 1, labels: 'ALERTS{alertname="TenderTasksUnreachable", alertstate="firing", state="TASK_UNREACHABLE", severity="warning"}'}]
  - interval: 1m
    input_series:
      - {series: 'tender_webhook_dropped_total{webhook="a"}', values: 0 0 1x4}
      - {series: 'tender_webhook_dropped_total{webhook="b"}', values: 3x5}
    promql_expr_test:
      - expr: ALERTS{alertname="TenderWebhookDropsEvents"}
        eval_time: 5m
        exp_samples: [{value: 1, labels: 'ALERTS{alertname="TenderWebhookDropsEvents", alertstate="firing", webhook="a", severity="warning"}'}]
  - interval: 1m
    input_series:
      - {series: 'tender_backups_total{job="a"}', values: 4x180}
      - {series: 'tender_backups_total{job="b"}', values: 0 0 1x180}
    promql_expr_test:
      - expr: ALERTS{alertname="TenderNoBackup"}
        eval_time: 3h
        exp_samples: [{value: 1, labels: 'ALERTS{alertname="TenderNoBackup", alertstate="firing", job="a", severity="warning"}'}]
  - interval: 1m
    input_series:
      - {series: 'tender_replica_has_leader{job="a"}', values: 1 0x4}
      - {series: 'tender_replica_has_leader{job="b"}', values: 1 0 1x3}
    promql_expr_test:
      - expr: ALERTS{alertname="TenderNoLeader"}
        eval_time: 4m
        exp_samples: [{value: 1, labels: 'ALERTS{alertname="TenderNoLeader", alertstate="firing", job="a", severity="critical"}'}]
  - interval: 1m
    input_series:
      - {series: 'tender_replica_voters{job="a"}', values: 3x15}
      - {series: 'tender_replica_answering_voters{job="a"}', values: 3 2x14}
      - {series: 'tender_replica_voters{job="b"}', values: 3x15}
      - {series: 'tender_replica_answering_voters{job="b"}', values: 3x15}
    promql_expr_test:
      - expr: ALERTS{alertname="TenderReplicaAway"}
        eval_time: 14m
        exp_samples: [{value: 1, labels: 'ALERTS{alertname="TenderReplicaAway", alertstate="firing", job="a", severity="warning"}'}]
