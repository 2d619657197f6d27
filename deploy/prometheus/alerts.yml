# Every node reports the database's figures, so these take the greatest.
groups:
  - name: onceward
    rules:
      - alert: OncewardDown
        expr: up{job="onceward"} == 0
        for: 2m
        labels: {severity: page}
        annotations: {summary: "Onceward or its database does not answer. See /healthz."}
      - alert: OncewardNotTicking
        expr: time() - max by (job) (onceward_last_tick_timestamp_seconds) > 120
        for: 1m
        labels: {severity: page}
        annotations: {summary: "Nothing calls /v1/drain, so timers and retries have stopped."}
      - alert: OncewardErrors
        expr: sum by (job) (rate(onceward_requests_total{status=~"5.."}[5m])) > 0.1
        for: 5m
        labels: {severity: page}
        annotations: {summary: "Requests fail with 5xx. The log has the cause."}
      - alert: OncewardStuckFlows
        expr: max by (job) (onceward_flows{state="stuck"}) > 0
        for: 5m
        labels: {severity: page}
        annotations: {summary: "A participant keeps failing, and money may be frozen."}
      - alert: OncewardBooksWrong
        expr: max by (job) (onceward_audit_problems) > 0
        labels: {severity: page}
        annotations: {summary: "Verification has found the books wrong. The console names the account or entry."}
      - alert: OncewardAuditBehind
        expr: >
          min by (job) (onceward_audit_up) == 0
          or max by (job) (onceward_audit_lag_seconds) > 60
          or time() - max by (job) (onceward_audit_verified_timestamp_seconds) > 2 * 86400
        for: 5m
        labels: {severity: ticket}
        annotations: {summary: "The audit ledger is away or behind, or its daily verification is overdue."}
      - alert: OncewardArchiveBehind
        expr: max by (job) (onceward_archive_lag_seconds) > 300
        for: 5m
        labels: {severity: ticket}
        annotations: {summary: "ClickHouse takes no events. GET /v1/admin/archive has the cause."}
      - alert: OncewardDeadLetters
        expr: max by (job) (onceward_dead_letters) > 0
        labels: {severity: ticket}
        annotations: {summary: "Tasks have used up their attempts. Fix the cause and retry them."}
      - alert: OncewardBacklog
        expr: max by (job, lane) (onceward_outbox_age_seconds) > 300
        for: 5m
        labels: {severity: ticket}
        annotations: {summary: "Work has waited over five minutes. Its destination is slow or paused."}
      - alert: OncewardWebhookFailing
        expr: >
          max by (job, webhook) (increase(onceward_webhook_failures_total[30m])) > 0
          and max by (job, webhook) (increase(onceward_webhook_deliveries_total[30m])) == 0
          or max by (job, webhook) (onceward_webhook_lag_seconds) > 300
          or max by (job, webhook) (min_over_time(onceward_webhook_queued[10m])) > 100
        for: 5m
        labels: {severity: ticket}
        annotations: {summary: "A webhook takes no events, or has fallen behind."}
      - alert: OncewardReconciliationDifferences
        expr: max by (job, with) (onceward_reconciliation_differences) > 0
        labels: {severity: ticket}
        annotations: {summary: "A reconciliation found something that it could not repair."}
      - alert: OncewardAppleReconciliationFailed
        expr: >
          max by (job) (onceward_apple_reconciliation_failed) > 0
          or time() - max by (job) (onceward_apple_reconciliation_timestamp_seconds) > 2 * 86400
        labels: {severity: ticket}
        annotations: {summary: "The daily run with the App Store has failed, or is overdue."}
      - alert: OncewardStatementFailed
        expr: >
          max by (job) (onceward_events_total{type="statement.failed"}
            unless onceward_events_total{type="statement.failed"} == onceward_events_total offset 1d) > 0
        labels: {severity: ticket}
        annotations: {summary: "A bank's statement could not be fetched or read in the last day."}
      - alert: OncewardUndefinedProducts
        expr: max by (job) (onceward_undefined_products) > 0
        labels: {severity: ticket}
        annotations: {summary: "Customers have bought a product that gives them nothing yet."}
