{{- /* It only silences the warnings of the data source validator, where that is installed. */ -}}
{{- if and .Values.populator.enabled (.Capabilities.APIVersions.Has "populator.storage.k8s.io/v1beta1") }}
apiVersion: populator.storage.k8s.io/v1beta1
kind: VolumePopulator
metadata:
  name: {{ include "pgthaw.name" . }}
  labels: {{- include "pgthaw.labels" . | nindent 4 }}
sourceKind: {group: pgthaw.dev, kind: Restore}
{{- end }}
