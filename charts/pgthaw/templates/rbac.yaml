{{- $name := include "pgthaw.name" . | trimAll "\"" -}}
{{- define "pgthaw.subjects" -}}
subjects:
  - kind: ServiceAccount
    name: {{ include "pgthaw.name" . }}
    namespace: {{ .Release.Namespace | quote }}
{{- end -}}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "pgthaw.metadata" . | nindent 2 }}
---
# What it may do in each namespace that it serves.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name | quote }}
  labels: {{- include "pgthaw.labels" . | nindent 4 }}
rules:
  - apiGroups: [pgthaw.dev]
    resources: [repositories, backups, restores]
    verbs: [get, list, watch]
  # For finalizers.
  - apiGroups: [pgthaw.dev]
    resources: [repositories, backups]
    verbs: [patch]
  # Scheduled Backups, and the populator's helpers.
  - apiGroups: [pgthaw.dev]
    resources: [backups{{ if .Values.populator.enabled }}, restores{{ end }}]
    verbs: [create, delete]
  - apiGroups: [pgthaw.dev]
    resources: [repositories/status, backups/status, restores/status]
    verbs: [update]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list, watch, create, delete]
  # Archivers.
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [list, watch, create, patch, delete]
  # A Job's result is in its pod's status, and its progress in the pod's log.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  # Claims are created and annotated, and never deleted.
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get, create, patch{{ if .Values.populator.enabled }}, list, watch{{ end }}]
  # Only events say why a Job has no pod, or why a volume does not mount.
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
{{- range $namespace := .Values.watchNamespaces | default (list "") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if not $namespace }}Cluster{{ end }}RoleBinding
metadata:
  name: {{ $name | quote }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "pgthaw.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name | quote }}}
{{ include "pgthaw.subjects" $ }}
{{- end }}
{{- if or .Values.webhook.enabled .Values.populator.enabled }}
---
# What belongs to no namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-cluster
  labels: {{- include "pgthaw.labels" . | nindent 4 }}
rules:
  {{- if .Values.webhook.enabled }}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [{{ $name | quote }}]
    verbs: [get, update]
  {{- end }}
  {{- if .Values.populator.enabled }}
  - apiGroups: [""]
    resources: [persistentvolumes]
    verbs: [patch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}-cluster
  labels: {{- include "pgthaw.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}-cluster}
{{ include "pgthaw.subjects" . }}
{{- end }}
---
# What it may do in its own namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-own
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "pgthaw.labels" . | nindent 4 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ $name | quote }}]
    verbs: [get, update]
  {{- if .Values.webhook.enabled }}
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ $name | quote }}]
    verbs: [get, update]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}-own
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "pgthaw.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-own}
{{ include "pgthaw.subjects" . }}
