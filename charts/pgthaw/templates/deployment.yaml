apiVersion: apps/v1
kind: Deployment
metadata: {{- include "pgthaw.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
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
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "pgthaw.selector" . | nindent 14 }}
      containers:
        - name: operator
          image: {{ include "pgthaw.image" . }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - operator
            - --output={{ .Values.logFormat }}
            - --namespace={{ .Release.Namespace }}
            - --lease={{ include "pgthaw.name" . | trimAll "\"" }}
            {{- if .Values.webhook.enabled }}
            - --webhook={{ include "pgthaw.name" . | trimAll "\"" }}
            {{- end }}
            {{- if .Values.populator.enabled }}
            - --populator
            {{- end }}
            {{- range .Values.watchNamespaces }}
            - --watch={{ . }}
            {{- end }}
            {{- range $major, $image := .Values.drill.images }}
            - {{ printf "--drill-image=%s=%s" $major $image | quote }}
            {{- end }}
          ports: [{name: webhook, containerPort: 9443}, {name: metrics, containerPort: 8080}]
          readinessProbe: {httpGet: {path: /readyz, port: metrics}, periodSeconds: 2, timeoutSeconds: 5}
          livenessProbe: {httpGet: {path: /healthz, port: metrics}, timeoutSeconds: 5}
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
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "pgthaw.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "pgthaw.selector" . | nindent 6 }}
