# The Grafana dashboard. templates/monitoring.yaml turns it into JSON.
uid: tagwatch
title: Tagwatch
tags: [tagwatch]
schemaVersion: 39
refresh: 1m
time: {from: now-24h, to: now}
templating:
  list:
    - {name: datasource, label: Prometheus, type: datasource, query: prometheus}
    - name: namespace
      type: query
      datasource: &prometheus {type: prometheus, uid: "${datasource}"}
      query: label_values(tagwatch_state, namespace)
      refresh: 2
    - name: fleet
      type: query
      datasource: *prometheus
      query: label_values(tagwatch_state{namespace="$namespace"}, fleet)
      refresh: 2
    - name: machine
      type: query
      datasource: *prometheus
      query: label_values(tagwatch_state{namespace="$namespace",fleet="$fleet"}, machine)
      refresh: 2
      sort: 1
panels:
  - title: Machines by state
    type: stat
    gridPos: {x: 0, "y": 0, w: 24, h: 4}
    datasource: *prometheus
    options: {colorMode: value, textMode: value_and_name}
    fieldConfig:
      defaults: {color: {mode: fixed, fixedColor: text}}
      overrides:
        - matcher: {id: byName, options: alarm}
          properties: [{id: color, value: {mode: fixed, fixedColor: red}}]
        - matcher: {id: byRegexp, options: stale|source error}
          properties: [{id: color, value: {mode: fixed, fixedColor: orange}}]
    targets:
      - refId: A
        instant: true
        legendFormat: "{{state}}"
        expr: count by (state) (max by (machine, state) (tagwatch_state{namespace="$namespace",fleet="$fleet"}))
  - title: Highest alarm levels, among machines with recent readings
    type: bargauge
    gridPos: {x: 0, "y": 4, w: 12, h: 9}
    datasource: *prometheus
    options: {orientation: horizontal, displayMode: basic}
    fieldConfig:
      defaults:
        min: 0
        thresholds: &line {mode: absolute, steps: [{color: green, value: null}, {color: red, value: 1}]}
    targets:
      - refId: A
        instant: true
        legendFormat: "{{machine}}"
        expr: >-
          sort_desc(topk(15, max by (machine) (tagwatch_alarm_level{namespace="$namespace",fleet="$fleet"}
          and ignoring (state) tagwatch_state{state=~"normal|alarm"})))
  - title: Age of the newest row, oldest first
    type: bargauge
    gridPos: {x: 12, "y": 4, w: 12, h: 9}
    datasource: *prometheus
    options: {orientation: horizontal, displayMode: basic}
    fieldConfig: {defaults: {unit: s, min: 0, color: {mode: fixed, fixedColor: blue}}}
    targets:
      - refId: A
        instant: true
        legendFormat: "{{machine}}"
        expr: >-
          sort_desc(topk(15, time() - max by (machine)
          (tagwatch_last_scored_timestamp_seconds{namespace="$namespace",fleet="$fleet"})))
  - title: "$machine: alarm level"
    type: timeseries
    gridPos: {x: 0, "y": 13, w: 12, h: 9}
    datasource: *prometheus
    fieldConfig: {defaults: {min: 0, thresholds: *line, custom: {thresholdsStyle: {mode: line}}}}
    targets:
      - refId: A
        legendFormat: level
        expr: >-
          max(tagwatch_alarm_level{namespace="$namespace",fleet="$fleet",machine="$machine"}
          unless ignoring (state) tagwatch_state{state=~"stale|source error"})
      - refId: B
        legendFormat: in alarm
        expr: max(tagwatch_alarm{namespace="$namespace",fleet="$fleet",machine="$machine"})
  - title: "$machine: worst tags, as error over threshold"
    type: timeseries
    gridPos: {x: 12, "y": 13, w: 12, h: 9}
    datasource: *prometheus
    targets:
      - refId: A
        legendFormat: "{{tag}}"
        expr: >-
          topk(8, max by (tag)
          (tagwatch_tag_anomaly_confidence{namespace="$namespace",fleet="$fleet",machine="$machine"}))
  - title: Source reads
    type: timeseries
    gridPos: {x: 0, "y": 22, w: 6, h: 7}
    datasource: *prometheus
    fieldConfig: {defaults: {unit: reqps}}
    targets:
      - refId: A
        legendFormat: "{{source}} {{result}}"
        expr: >-
          sum by (source, result)
          (rate(tagwatch_source_reads_total{namespace="$namespace",fleet="$fleet"}[$__rate_interval]))
  - title: Source read time, 95th percentile
    type: timeseries
    gridPos: {x: 6, "y": 22, w: 6, h: 7}
    datasource: *prometheus
    fieldConfig: {defaults: {unit: s}}
    targets:
      - refId: A
        legendFormat: "{{source}}"
        expr: >-
          histogram_quantile(0.95, sum by (source, le)
          (rate(tagwatch_source_read_duration_seconds_bucket{namespace="$namespace",fleet="$fleet"}[$__rate_interval])))
  - title: Requests
    type: timeseries
    gridPos: {x: 12, "y": 22, w: 6, h: 7}
    datasource: *prometheus
    fieldConfig: {defaults: {unit: reqps}}
    targets:
      - refId: A
        legendFormat: "{{code}}"
        expr: >-
          sum by (code) (rate(tagwatch_http_requests_total{namespace="$namespace",fleet="$fleet"}[$__rate_interval]))
  - title: Server CPU, in cores
    type: timeseries
    gridPos: {x: 18, "y": 22, w: 6, h: 7}
    datasource: *prometheus
    targets:
      - refId: A
        legendFormat: "{{pod}}"
        expr: rate(process_cpu_seconds_total{namespace="$namespace",fleet="$fleet"}[$__rate_interval])
  - title: Training
    type: timeseries
    gridPos: {x: 0, "y": 29, w: 8, h: 7}
    datasource: *prometheus
    fieldConfig: {defaults: {min: 0}}
    targets:
      - refId: A
        legendFormat: waiting
        expr: max(tagwatch_training_pending{fleet_namespace="$namespace",fleet="$fleet"})
      - refId: B
        legendFormat: Jobs
        expr: max(tagwatch_training_jobs{fleet_namespace="$namespace",fleet="$fleet"})
      - refId: C
        legendFormat: machines not Ready
        expr: sum(1 - max by (machine) (tagwatch_machine_ready{fleet_namespace="$namespace",fleet="$fleet"}))
      - refId: D
        legendFormat: machines failing
        expr: sum(max by (machine) (tagwatch_training_failures{fleet_namespace="$namespace",fleet="$fleet"}) > bool 0)
  - title: Trainings since the operator started
    type: timeseries
    gridPos: {x: 8, "y": 29, w: 8, h: 7}
    datasource: *prometheus
    fieldConfig: {defaults: {min: 0}}
    targets:
      - refId: A
        legendFormat: "{{outcome}}"
        expr: sum by (outcome) (tagwatch_trainings_total{fleet_namespace="$namespace",fleet="$fleet"})
  - title: Age of the model, oldest first
    type: bargauge
    gridPos: {x: 16, "y": 29, w: 8, h: 7}
    datasource: *prometheus
    options: {orientation: horizontal, displayMode: basic}
    fieldConfig: {defaults: {unit: s, min: 0, color: {mode: fixed, fixedColor: blue}}}
    targets:
      - refId: A
        instant: true
        legendFormat: "{{machine}}"
        expr: >-
          sort_desc(topk(10, time() - max by (machine)
          (tagwatch_model_trained_timestamp_seconds{fleet_namespace="$namespace",fleet="$fleet"})))
  - title: The operator's passes, over all Fleets
    type: timeseries
    gridPos: {x: 0, "y": 36, w: 8, h: 7}
    datasource: *prometheus
    fieldConfig: {defaults: {min: 0, unit: ops}}
    targets:
      - refId: A
        legendFormat: "{{kind}} {{result}}"
        expr: sum by (kind, result) (rate(tagwatch_operator_reconciles_total[$__rate_interval]))
  - title: The operator's queue
    type: timeseries
    gridPos: {x: 8, "y": 36, w: 8, h: 7}
    datasource: *prometheus
    fieldConfig: {defaults: {min: 0}}
    targets:
      - refId: A
        legendFormat: waiting
        expr: sum(tagwatch_operator_queue_depth)
  - title: Time since the operator's last full round
    type: timeseries
    gridPos: {x: 16, "y": 36, w: 8, h: 7}
    datasource: *prometheus
    fieldConfig: {defaults: {min: 0, unit: s}}
    targets:
      - refId: A
        legendFormat: age
        expr: time() - max(tagwatch_operator_last_resync_timestamp_seconds)
