# The image of the operator, the training Jobs and the servers. Build it from the Dockerfile.
image:
  repository: tagwatch
  # The chart's appVersion if left empty.
  tag: ""
  # Such as sha256:..., and then the tag is not used.
  digest: ""
  pullPolicy: IfNotPresent
# A list of {name: ...}. Each must also exist in every namespace that has a Fleet.
imagePullSecrets: []

# The namespaces to watch; all if left empty. With a list, the operator has no cluster-wide rights.
namespaces: []

crds:
  enabled: true
  # Keep the CRDs on uninstall. Deleting them deletes every Fleet and Machine.
  keep: true

rbac:
  # ClusterRoles to hand out: <release>-view, <release>-edit (Machines) and <release>-admin (Fleets too).
  userRoles: true
  # Add them to Kubernetes' own view, edit and admin roles.
  aggregate: true

operator:
  resources:
    requests: {cpu: 50m, memory: 192Mi}
    limits: {memory: 1Gi}
  podLabels: {}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

# Limits who may connect to Tagwatch's pods. Servers and trainers are covered in each of `namespaces`, or
# else in the release's own.
networkPolicy:
  enabled: false
  # Peers that may reach a Fleet's API and web page.
  apiFrom:
    - podSelector: {}
  # Peers that may read metrics. The operator always may.
  metricsFrom:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: monitoring}

# For the Prometheus Operator and Grafana. kube-prometheus-stack takes only what has its label, such as
# `labels: {release: kube-prometheus-stack}`.
monitoring:
  # Enable one of these two.
  podMonitor:
    enabled: false
    labels: {}
    interval: 30s
  serviceMonitor:
    enabled: false
    labels: {}
    interval: 30s
  rules:
    enabled: false
    labels: {}
    # Put on every alert.
    alertLabels: {}
    # Where people open a Fleet's web page. Prometheus fills in the labels.
    pageUrl: "http://tagwatch-{{ $labels.fleet }}.{{ $labels.namespace }}.svc:8080"
    staleFor: 15m
    modelOldDays: 180
  dashboard:
    enabled: false
    labels: {grafana_dashboard: "1"}
    annotations: {}
