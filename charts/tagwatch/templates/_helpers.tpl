{{- define "tagwatch.name" -}}
{{- if contains "tagwatch" .Release.Name }}{{ .Release.Name }}{{ else }}{{ .Release.Name }}-tagwatch{{ end -}}
{{- end }}

{{- define "tagwatch.operator" -}}
{{ include "tagwatch.name" . | trunc 54 | trimSuffix "-" }}-operator
{{- end }}

{{- define "tagwatch.labels" -}}
app.kubernetes.io/name: tagwatch
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "tagwatch.operatorSelector" -}}
app.kubernetes.io/name: tagwatch
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/component: operator
{{- end }}

{{- define "tagwatch.image" -}}
{{- with .Values.image -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end -}}
{{- end }}
