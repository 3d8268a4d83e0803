# Outlade works out its alerts itself; Prometheus only has to pass them on, and to notice silence.
# Both rules expect the scrape job to be named "outlade".
groups:
  - name: outlade
    rules:
      - alert: OutladeAlert
        # Every server shows every alert, so `max` keeps one of each.
        expr: max by (reason, region, stage, action) (outlade_alert{shadow="false"}) == 1
        labels:
          severity: page
        annotations:
          summary: "Outlade: {{ $labels.reason }} in the {{ $labels.stage }} stage"
          description: "`outlade alerts` names the tenant and the job, and prints the command to run."
          runbook_url: "docs/runbook.md#{{ $labels.action }}"
      - alert: OutladeSilent
        expr: >-
          up{job="outlade"} == 0
          or outlade_watching{job="outlade"} == 0
          or absent(up{job="outlade"})
        for: 1m
        labels:
          severity: page
        annotations:
          summary: "An Outlade server is silent, so alerts may be going unraised"
          runbook_url: "docs/runbook.md#silent-server"
