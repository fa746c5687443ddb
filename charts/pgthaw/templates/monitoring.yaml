{{- if .Values.monitoring.enabled }}
{{- $labels := merge (include "pgthaw.labels" . | fromYaml) (.Values.monitoring.labels | default dict) }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "pgthaw.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "pgthaw.selector" . | nindent 6 }}
  # The label `namespace` is the resource's, not the operator's.
  podMetricsEndpoints: [{port: metrics, honorLabels: true}]
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "pgthaw.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  groups:
    - name: pgthaw
      rules:
        - alert: PgthawBackupTooOld
          expr: time() - max by (namespace, repository) (pgthaw_last_backup_timestamp_seconds) > {{ int64 .Values.monitoring.maxBackupAgeSeconds }}
          for: 30m
          labels: {severity: critical}
          annotations: {summary: The Repository has no recent backup.}
        - alert: PgthawArchiveLagging
          expr: >-
            time() - max by (namespace, repository) (pgthaw_archive_caught_up_timestamp_seconds) > {{ int64 .Values.monitoring.maxArchiveLagSeconds }}
            or max by (namespace, repository) (pgthaw_archive_healthy) == 0
          for: 5m
          labels: {severity: critical}
          annotations: {summary: Recent commits could not be restored. See the condition Archiving.}
        - alert: PgthawDrillFailed
          expr: max by (namespace, repository) (pgthaw_drill_passed) == 0
          for: 5m
          labels: {severity: critical}
          annotations: {summary: The newest backup was not proven. See the condition Drilled.}
        - alert: PgthawRestoreStalled
          expr: max by (namespace, restore) (pgthaw_restore_stalled) == 1
          for: 1m
          labels: {severity: warning}
          annotations: {summary: The Restore needs someone to act.}
        - alert: PgthawOperatorDown
          expr: absent(pgthaw_leader == 1)
          for: 10m
          labels: {severity: critical}
          annotations: {summary: "No replica of the operator leads, so nothing is scheduled."}
{{- end }}
