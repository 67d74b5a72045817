{{- $name := include "tagwatch.name" . }}
{{- $monitoring := .Values.monitoring }}
{{- if and $monitoring.podMonitor.enabled $monitoring.serviceMonitor.enabled }}
{{- fail "monitoring: enable podMonitor or serviceMonitor, not both, or every pod is scraped twice" }}
{{- end }}
{{- range $kind, $monitor := dict "PodMonitor" $monitoring.podMonitor "ServiceMonitor" $monitoring.serviceMonitor }}
{{- if $monitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: {{ $kind }}
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace }}
  labels: {{- mergeOverwrite (include "tagwatch.labels" $ | fromYaml) $monitor.labels | toYaml | nindent 4 }}
spec:
  {{- if $.Values.namespaces }}
  namespaceSelector: {matchNames: {{ append $.Values.namespaces $.Release.Namespace | uniq | toJson }}}
  {{- else }}
  namespaceSelector: {any: true}
  {{- end }}
  selector:
    matchLabels: {app.kubernetes.io/name: tagwatch}
    matchExpressions:
      - {key: app.kubernetes.io/component, operator: In, values: [operator, server]}
  {{ eq $kind "PodMonitor" | ternary "podMetricsEndpoints" "endpoints" }}:
    - {port: metrics, interval: {{ $monitor.interval }}}
{{- end }}
{{- end }}
{{- if $monitoring.serviceMonitor.enabled }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "tagwatch.operator" . }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "tagwatch.labels" . | nindent 4 }}
    app.kubernetes.io/component: operator
spec:
  clusterIP: None
  selector: {{- include "tagwatch.operatorSelector" . | nindent 4 }}
  ports:
    - {name: metrics, port: 9090, targetPort: metrics}
{{- end }}
{{- with $monitoring.rules }}
{{- if .enabled }}
{{- $settings := . }}
{{- $page := printf "%s/machines/{{ $labels.machine }}" (trimSuffix "/" .pageUrl) }}
{{- $rules := $.Files.Get "monitoring/rules.yaml"
      | replace "REPLICA" "instance, job, pod, container, endpoint, service, node"
      | replace "STALE_FOR" .staleFor
      | replace "MODEL_OLD_DAYS" (toString .modelOldDays)
      | replace "RELEASE_NAMESPACE" $.Release.Namespace
      | replace "MACHINE_PAGE" (toJson $page)
      | fromYamlArray }}
{{- range $rules }}{{ $_ := mergeOverwrite .labels $settings.alertLabels }}{{ end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace }}
  labels: {{- mergeOverwrite (include "tagwatch.labels" $ | fromYaml) .labels | toYaml | nindent 4 }}
spec:
  groups:
    - name: tagwatch
      rules: {{- toYaml $rules | nindent 8 }}
{{- end }}
{{- end }}
{{- with $monitoring.dashboard }}
{{- if .enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-dashboard
  namespace: {{ $.Release.Namespace }}
  labels: {{- mergeOverwrite (include "tagwatch.labels" $ | fromYaml) .labels | toYaml | nindent 4 }}
  annotations: {{- toYaml .annotations | nindent 4 }}
data:
  tagwatch.json: {{ $.Files.Get "monitoring/dashboard.yaml" | fromYaml | toJson | quote }}
{{- end }}
{{- end }}
