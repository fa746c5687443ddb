{{- if .Values.webhook.enabled }}
apiVersion: v1
kind: Service
metadata: {{- include "pgthaw.metadata" . | nindent 2 }}
spec:
  selector: {{- include "pgthaw.selector" . | nindent 4 }}
  ports: [{name: webhook, port: 443, targetPort: webhook}]
---
# The operator fills this, and the caBundle below, so that rendering gives the same result each time.
apiVersion: v1
kind: Secret
metadata: {{- include "pgthaw.metadata" . | nindent 2 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ include "pgthaw.name" . }}
  labels: {{- include "pgthaw.labels" . | nindent 4 }}
webhooks:
  - name: hibernator.pgthaw.dev
    admissionReviewVersions: [v1]
    clientConfig:
      service:
        name: {{ include "pgthaw.name" . }}
        namespace: {{ .Release.Namespace | quote }}
        path: /inject
    objectSelector:
      matchLabels: {pgthaw.dev/hibernator: enabled}
    {{- with .Values.watchNamespaces }}
    namespaceSelector:
      matchExpressions: [{key: kubernetes.io/metadata.name, operator: In, values: {{ toJson . }}}]
    {{- end }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
    # A database that starts cold is better than one that does not start.
    failurePolicy: Ignore
    sideEffects: None
    timeoutSeconds: 5
---
# The operator may update the configuration above. With other rules it would be shown every Secret.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ include "pgthaw.name" . }}
  labels: {{- include "pgthaw.labels" . | nindent 4 }}
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [admissionregistration.k8s.io]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [mutatingwebhookconfigurations]
        resourceNames: [{{ include "pgthaw.name" . }}]
  matchConditions:
    - name: by-the-operator
      expression: request.userInfo.username == "system:serviceaccount:{{ .Release.Namespace }}:{{ include "pgthaw.name" . | trimAll "\"" }}"
  validations:
    - message: the operator may change only the caBundle
      expression: >-
        size(object.webhooks) == size(oldObject.webhooks) && object.webhooks.all(new, oldObject.webhooks.exists(old,
        {{- range list "rules" "namespaceSelector" "objectSelector" "failurePolicy" "clientConfig.?service" }}
          new.?{{ . }} == old.?{{ . }} &&
        {{- end }}
          new.name == old.name))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ include "pgthaw.name" . }}
  labels: {{- include "pgthaw.labels" . | nindent 4 }}
spec:
  policyName: {{ include "pgthaw.name" . }}
  validationActions: [Deny]
{{- end }}
