{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "tagwatch.operator" . }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "tagwatch.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "tagwatch.operatorSelector" . | nindent 6 }}
  policyTypes: [Ingress]
  {{- /* A rule with no peers would admit everyone. */}}
  {{- with .Values.networkPolicy.metricsFrom }}
  ingress:
    - ports: [{port: metrics}]
      from: {{ toJson . }}
  {{- end }}
{{- range .Values.namespaces | default (list .Release.Namespace) }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "tagwatch.name" $ }}-fleets
  namespace: {{ quote . }}
  labels: {{- include "tagwatch.labels" $ | nindent 4 }}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/managed-by: tagwatch-operator}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: metrics}]
      from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: {{ quote $.Release.Namespace }}}
          podSelector:
            matchLabels: {{- include "tagwatch.operatorSelector" $ | nindent 14 }}
        {{- range $.Values.networkPolicy.metricsFrom }}
        - {{ toJson . }}
        {{- end }}
    {{- with $.Values.networkPolicy.apiFrom }}
    - ports: [{port: http}]
      from: {{ toJson . }}
    {{- end }}
{{- end }}
{{- end }}
