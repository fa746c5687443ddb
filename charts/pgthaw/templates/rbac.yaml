apiVersion: v1
kind: ServiceAccount
metadata: {{- include "pgthaw.metadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "pgthaw.name" . }}
  labels: {{- include "pgthaw.labels" . | nindent 4 }}
rules:
  - apiGroups: [pgthaw.dev]
    resources: [repositories, backups, restores]
    verbs: [get, list, watch]
  # For finalizers.
  - apiGroups: [pgthaw.dev]
    resources: [repositories, backups]
    verbs: [patch]
  # A gap in the WAL archive starts a Backup.
  - apiGroups: [pgthaw.dev]
    resources: [backups]
    verbs: [create]
  # Archivers.
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [list, watch, create, patch, delete]
  - apiGroups: [pgthaw.dev]
    resources: [repositories/status, backups/status, restores/status]
    verbs: [update]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list, watch, create, delete]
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
    verbs: [get, create, patch]
  # Only events say why a Job has no pod, or why a volume does not mount.
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
  {{- if .Values.webhook.enabled }}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [{{ include "pgthaw.name" . }}]
    verbs: [get, update]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ include "pgthaw.name" . }}
  labels: {{- include "pgthaw.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ include "pgthaw.name" . }}
subjects:
  - kind: ServiceAccount
    name: {{ include "pgthaw.name" . }}
    namespace: {{ .Release.Namespace | quote }}
