# promtool test rules deploy/prometheus/alerts.test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a healthy worker raises nothing
    interval: 1m
    input_series:
      - { series: streamproc_ready, values: 1+0x90 }
      - { series: streamproc_events_total, values: 0+6000x90 }
      - { series: streamproc_rejected_total, values: 0+6x90 }
      - { series: streamproc_late_total, values: 0+60x90 }
      - { series: streamproc_lag_events, values: 20+0x90 }
      - { series: streamproc_lag_seconds, values: 1+0x90 }
      - { series: streamproc_sink_ready, values: 1+0x90 }
      - { series: streamproc_sink_lag_records, values: 900+0x90 }
    promql_expr_test:
      - { expr: ALERTS, eval_time: 90m, exp_samples: [] }

  - name: a worker and a sink that are stuck raise the alarm
    interval: 1m
    input_series:
      - { series: streamproc_ready, values: 0+0x20 }
      - { series: streamproc_events_total, values: 500+0x20 }
      - { series: streamproc_lag_events, values: 0+100x20 }
      - { series: streamproc_lag_seconds, values: 0+60x20 }
      - { series: streamproc_sink_ready, values: 0+0x20 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="StreamprocDown"}', value: 1 }
          - { labels: '{alertname="StreamprocWorkerNotReady"}', value: 1 }
          - { labels: '{alertname="StreamprocStalled"}', value: 1 }
          - { labels: '{alertname="StreamprocBehind"}', value: 1 }
          - { labels: '{alertname="StreamprocSinkStale"}', value: 1 }

  - name: bad events, late events and slow commits are reported
    interval: 1m
    input_series:
      - { series: streamproc_ready, values: 1+0x90 }
      - { series: streamproc_events_total, values: 0+6000x90 }
      - { series: streamproc_rejected_total, values: 0+600x90 }
      - { series: streamproc_late_total, values: 0+3000x90 }
      - { series: 'streamproc_commit_seconds_bucket{le="0.5"}', values: 0+10x90 }
      - { series: 'streamproc_commit_seconds_bucket{le="2.5"}', values: 0+60x90 }
      - { series: 'streamproc_commit_seconds_bucket{le="+Inf"}', values: 0+60x90 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 90m
        exp_samples:
          - { labels: '{alertname="StreamprocRejecting"}', value: 1 }
          - { labels: '{alertname="StreamprocManyLate"}', value: 1 }
          - { labels: '{alertname="StreamprocSlowCommits"}', value: 1 }
