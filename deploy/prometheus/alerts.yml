groups:
  - name: streamproc
    rules:
      - alert: StreamprocDown
        expr: absent(streamproc_ready == 1)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No worker is ready, so the lists are stale.
          description: Run `streamproc status`, which says what to fix.

      - alert: StreamprocWorkerNotReady
        expr: streamproc_ready == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The worker {{ $labels.instance }} is not ready."
          description: It may be unable to reach Kafka or Redis. Read its log.

      - alert: StreamprocStalled
        expr: sum by (job) (streamproc_lag_events) > 0 and sum by (job) (rate(streamproc_events_total[2m])) == 0
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: Events are waiting, and none is being processed.
          description: Run `streamproc status`, and check that Redis has memory to spare.

      - alert: StreamprocBehind
        expr: max by (job) (streamproc_lag_seconds) > 60
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Predictions are {{ $value | humanizeDuration }} behind the events."
          description: Start more workers, up to one for each shard.

      - alert: StreamprocRejecting
        expr: sum by (job) (rate(streamproc_rejected_total[10m])) / sum by (job) (rate(streamproc_events_total[10m])) > 0.01
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of events are rejected."
          description: The dashboard's Pipeline page and the rejected topic give the reasons.

      - alert: StreamprocManyLate
        expr: sum by (job) (rate(streamproc_late_total[1h])) / sum by (job) (rate(streamproc_events_total[1h])) > 0.2
        for: 1h
        labels: { severity: info }
        annotations:
          summary: "{{ $value | humanizePercentage }} of events come after their item has settled."
          description: The horizon may be too short for this site, or a producer's clock may be wrong.

      - alert: StreamprocSlowCommits
        expr: histogram_quantile(0.99, sum by (job, le) (rate(streamproc_commit_seconds_bucket[5m]))) > 0.5
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The slowest commits take {{ $value | humanizeDuration }}."
          description: Check the load, disk and network of Redis.

      - alert: StreamprocSinkStale
        expr: streamproc_sink_ready == 0 or streamproc_sink_lag_records > 100000
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "The sink {{ $labels.instance }} is not keeping up, so its table is stale."
          description: It may be unable to reach Kafka or the database. Read its log.
