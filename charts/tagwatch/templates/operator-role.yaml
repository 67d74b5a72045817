{{- range $namespace := .Values.namespaces | default (list "") }}
{{- $kind := ternary "ClusterRole" "Role" (empty $namespace) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ include "tagwatch.operator" $ }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "tagwatch.labels" $ | nindent 4 }}
rules:
  - {apiGroups: [tagwatch.dev], resources: [fleets, machines], verbs: [get, list, watch]}
  - {apiGroups: [tagwatch.dev], resources: [modelrevisions], verbs: [get, list, watch, create, delete]}
  - {apiGroups: [tagwatch.dev], resources: [fleets/status, machines/status, modelrevisions/status], verbs: [patch]}
  - {apiGroups: [batch], resources: [jobs], verbs: [list, watch, create, delete]}
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  # Why a Job has no pod is told only in an Event.
  - {apiGroups: [""], resources: [events], verbs: [list, create]}
  # It makes each Fleet's token, and asks whether a Secret exists. It never asks for a Secret's data.
  - {apiGroups: [""], resources: [secrets], verbs: [get, create]}
  # Server-side apply needs both create and patch.
  - {apiGroups: [apps], resources: [deployments], verbs: [get, list, watch, create, patch]}
  - {apiGroups: [""], resources: [persistentvolumeclaims, serviceaccounts, services], verbs: [get, create, patch]}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [roles, rolebindings], verbs: [get, create, patch]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [get, create, patch, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ include "tagwatch.operator" $ }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "tagwatch.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ include "tagwatch.operator" $ }}
subjects:
  - kind: ServiceAccount
    name: {{ include "tagwatch.operator" $ }}
    namespace: {{ $.Release.Namespace }}
{{- end }}
