# The alerts. templates/monitoring.yaml fills in the words in capitals.
# Every expression drops the labels that tell one replica from another, so that replicas raise one alert.
- alert: TagwatchMachineInAlarm
  # The look back carries an alert over a server's restart.
  expr: max without (REPLICA) (last_over_time(tagwatch_alarm[3m])) == 1
  labels: {severity: warning}
  annotations:
    summary: >-
      {{ $labels.machine }} is in alarm
      {{- with printf "topk(1, tagwatch_alarm_top_tag{namespace=%q,fleet=%q,machine=%q})"
      $labels.namespace $labels.fleet $labels.machine | query }}, most of all in {{ . | first | label "tag" }}{{ end }}
    top_tag: >-
      {{ with printf "topk(1, tagwatch_alarm_top_tag{namespace=%q,fleet=%q,machine=%q})"
      $labels.namespace $labels.fleet $labels.machine | query }}{{ . | first | label "tag" }}{{ end }}
    link: MACHINE_PAGE
- alert: TagwatchMachineOutOfRange
  # The look back carries it over short alarms and stops.
  expr: max without (REPLICA, state) (last_over_time(tagwatch_state{state="out of range"}[15m])) == 1
  for: 1h
  labels: {severity: info}
  annotations:
    summary: "{{ $labels.machine }} runs outside the range that it was trained on; look into it, or retrain"
    link: MACHINE_PAGE
- alert: TagwatchDataStale
  expr: max without (REPLICA, state) (tagwatch_state{state=~"stale|source error"}) == 1
  for: STALE_FOR
  labels: {severity: warning}
  annotations:
    summary: "{{ $labels.machine }} has no recent readings, so it is not being watched"
    link: MACHINE_PAGE
- alert: TagwatchTrainingFailing
  expr: >-
    max without (REPLICA, fleet_namespace)
    (label_replace(tagwatch_training_failures, "namespace", "$1", "fleet_namespace", "(.*)")) > 0
  for: 30m
  labels: {severity: warning}
  annotations:
    summary: "{{ $labels.machine }} fails to train; kubectl describe machine gives the reason"
    link: MACHINE_PAGE
- alert: TagwatchModelOld
  expr: >-
    time() - max without (REPLICA, fleet_namespace)
    (label_replace(tagwatch_model_trained_timestamp_seconds, "namespace", "$1", "fleet_namespace", "(.*)"))
    > MODEL_OLD_DAYS * 86400
  labels: {severity: info}
  annotations:
    summary: "The model of {{ $labels.machine }} is over MODEL_OLD_DAYS days old; retrain it, or set training.schedule"
    link: MACHINE_PAGE
- alert: TagwatchFleetNotScored
  expr: >-
    count by (namespace, fleet)
    (label_replace(tagwatch_model_trained_timestamp_seconds, "namespace", "$1", "fleet_namespace", "(.*)"))
    unless count by (namespace, fleet) (tagwatch_state)
  for: 10m
  labels: {severity: critical}
  annotations:
    summary: "The Fleet {{ $labels.fleet }} has models but no server that reports, so none of its alarms can fire"
- alert: TagwatchOperatorStuck
  expr: absent(time() - tagwatch_operator_last_resync_timestamp_seconds{namespace="RELEASE_NAMESPACE"} < 900)
  for: 10m
  labels: {severity: critical}
  annotations:
    summary: The Tagwatch operator is down or stuck; models go on serving, but none is trained
