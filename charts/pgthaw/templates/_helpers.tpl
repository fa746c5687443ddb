{{- define "pgthaw.name" -}}
{{- $name := contains "pgthaw" .Release.Name | ternary .Release.Name (printf "%s-pgthaw" .Release.Name) -}}
{{- $name | trunc 63 | trimSuffix "-" | quote -}}
{{- end -}}

{{- define "pgthaw.selector" -}}
app.kubernetes.io/name: pgthaw
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "pgthaw.labels" -}}
{{ include "pgthaw.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{- define "pgthaw.image" -}}
{{- $tag := .Values.image.tag | default .Chart.AppVersion -}}
{{- /* A values file gives a tag of digits as a float, which would print with an exponent. */ -}}
{{- if kindIs "float64" $tag }}{{ $tag = int64 $tag }}{{ end -}}
{{- printf "%s:%v" .Values.image.repository $tag | quote -}}
{{- end -}}

{{- define "pgthaw.metadata" -}}
name: {{ include "pgthaw.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels: {{- include "pgthaw.labels" . | nindent 2 }}
{{- end -}}
