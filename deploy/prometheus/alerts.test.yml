# For `promtool test rules`. One job is well and the other has every trouble.
rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="onceward"}', values: 0+0x40}
      - {series: 'onceward_last_tick_timestamp_seconds{job="well"}', values: 0+60x40}
      - {series: 'onceward_last_tick_timestamp_seconds{job="ill"}', values: 0+0x40}
      - {series: 'onceward_requests_total{job="well", status="201"}', values: 0+600x40}
      - {series: 'onceward_requests_total{job="ill", status="503"}', values: 0+600x40}
      - {series: 'onceward_flows{job="well", state="pending"}', values: 9+0x40}
      - {series: 'onceward_flows{job="ill", state="stuck"}', values: 1+0x40}
      - {series: 'onceward_dead_letters{job="well"}', values: 0+0x40}
      - {series: 'onceward_dead_letters{job="ill"}', values: 1+0x40}
      - {series: 'onceward_outbox_age_seconds{job="ill"}', values: 0+60x40}
      - {series: 'onceward_webhook_failures_total{job="well"}', values: 0+1x40}
      - {series: 'onceward_webhook_deliveries_total{job="well"}', values: 0+9x40}
      - {series: 'onceward_webhook_failures_total{job="ill"}', values: 0+1x40}
      - {series: 'onceward_webhook_deliveries_total{job="ill"}', values: 5+0x40}
      - {series: 'onceward_reconciliation_differences{job="ill"}', values: 1+0x40}
      - {series: 'onceward_apple_reconciliation_failed{job="ill"}', values: 1+0x40}
      - {series: 'onceward_events_total{job="well", type="statement.reconciled"}', values: 1+0x40}
      - {series: 'onceward_events_total{job="ill", type="statement.failed"}', values: 1+0x40}
      - {series: 'onceward_undefined_products{job="ill"}', values: 1+0x40}
      - {series: 'onceward_audit_problems{job="ill"}', values: 1+0x40}
      - {series: 'onceward_audit_up{job="well"}', values: 1+0x40}
      - {series: 'onceward_audit_up{job="ill"}', values: 0+0x40}
      - {series: 'onceward_archive_lag_seconds{job="ill"}', values: 0+60x40}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{job="ill"}', value: 13}
          - {labels: '{job="onceward"}', value: 1}
