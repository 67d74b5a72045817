apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "tagwatch.operator" . }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "tagwatch.labels" . | nindent 4 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "tagwatch.operator" . }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "tagwatch.labels" . | nindent 4 }}
spec:
  # Overlap is safe, but two versions would each keep applying their own servers.
  strategy: {type: Recreate}
  replicas: 1
  selector:
    matchLabels: {{- include "tagwatch.operatorSelector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "tagwatch.operatorSelector" . | fromYaml) .Values.operator.podLabels | toYaml | nindent 8 }}
      {{- with .Values.operator.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "tagwatch.operator" . }}
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: operator
          image: {{ include "tagwatch.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - operator
            - {{ print "--image=" (include "tagwatch.image" .) | quote }}
            - --image-pull-policy={{ .Values.image.pullPolicy }}
            {{- range .Values.imagePullSecrets }}
            - {{ print "--image-pull-secret=" .name | quote }}
            {{- end }}
            {{- range .Values.namespaces }}
            - --namespace={{ . }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: 9090}
          startupProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 20
            timeoutSeconds: 10
          resources: {{- toYaml .Values.operator.resources | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- range $field := list "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- with get $.Values.operator $field }}
      {{ $field }}: {{ toJson . }}
      {{- end }}
      {{- end }}
