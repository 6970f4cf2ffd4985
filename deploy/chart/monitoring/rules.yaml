groups:
- name: hubsync
  rules:
  - alert: HubsyncHubAbsent
    expr: absent(hubsync_held_removals)
    for: 10m
    labels: {severity: critical}
    annotations:
      summary: No hub is leading, or none is scraped. Members keep what they have, and no change reaches them.
  - alert: HubsyncMemberNotReady
    expr: max by (member) (hubsync_member_ready) == 0
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: The member {{ $labels.member }} is not Ready. "hubsync status" says why.
  - alert: HubsyncObjectsNotReady
    expr: max by (kind, reason) (hubsync_objects{reason!~"Available|Paused|RollingOut"}) > 0
    for: 30m
    labels: {severity: warning}
    annotations:
      summary: '{{ $value }} of {{ $labels.kind }} are {{ $labels.reason }}. "hubsync status -A --unready" lists them.'
  - alert: HubsyncRemovalsHeld
    expr: max(hubsync_held_removals) > 0
    for: 1h
    labels: {severity: warning}
    annotations:
      summary: '{{ $value }} removals wait for "hubsync approve", or for the change behind them to be undone.'
  - alert: HubsyncSyncSlow
    expr: histogram_quantile(0.99, sum by (le) (rate(hubsync_sync_latency_seconds_bucket[10m]))) > 30
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: One change in a hundred takes more than 30 seconds to be answered by its member.
  - alert: HubsyncDriftPersists
    expr: sum by (kind) (increase(hubsync_drift_repairs_total[30m])) > 10
    for: 30m
    labels: {severity: warning}
    annotations:
      summary: Something keeps changing objects of the kind {{ $labels.kind }} on a member. A claim with the reason FieldFight names it.
