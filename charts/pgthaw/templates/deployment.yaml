apiVersion: apps/v1
kind: Deployment
metadata: {{- include "pgthaw.metadata" . | nindent 2 }}
spec:
  # There is no leader election. Running Jobs go on while the operator is away.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "pgthaw.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "pgthaw.labels" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "pgthaw.name" . }}
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: operator
          image: {{ include "pgthaw.image" . }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - operator
            - --namespace
            - {{ .Release.Namespace | quote }}
            {{- if .Values.webhook.enabled }}
            - --webhook
            - {{ include "pgthaw.name" . }}
          readinessProbe: {tcpSocket: {port: webhook}, periodSeconds: 1}
            {{- end }}
          ports: [{name: webhook, containerPort: 9443}, {name: metrics, containerPort: 8080}]
          env:
            - name: PGTHAW_IMAGE
              value: {{ include "pgthaw.image" . }}
            - name: PGTHAW_IMAGE_PULL_POLICY
              value: {{ .Values.image.pullPolicy }}
            - name: PGTHAW_LOG
              value: {{ .Values.log | quote }}
          {{- with .Values.resources }}
          resources: {{- toYaml . | nindent 12 }}
          {{- end }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      {{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- with get $.Values $field }}
      {{ $field }}: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
