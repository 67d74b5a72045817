{{- if .Values.rbac.userRoles }}
{{- /* Whoever may write a Fleet may mount the namespace's Secrets, so that is for admins. */}}
{{- range $role, $writable := dict "view" list "edit" (list "machines") "admin" (list "machines" "fleets") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "tagwatch.name" $ }}-{{ $role }}
  labels:
    {{- include "tagwatch.labels" $ | nindent 4 }}
    {{- if $.Values.rbac.aggregate }}
    rbac.authorization.k8s.io/aggregate-to-{{ $role }}: "true"
    {{- end }}
rules:
  - {apiGroups: [tagwatch.dev], resources: [fleets, machines, modelrevisions], verbs: [get, list, watch]}
  {{- with $writable }}
  - {apiGroups: [tagwatch.dev], resources: {{ toJson . }}, verbs: [create, update, patch, delete, deletecollection]}
  {{- end }}
{{- end }}
{{- end }}
