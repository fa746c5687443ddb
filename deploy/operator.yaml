# Generated from the chart by `UPDATE_EXPECT=1 e2e/check-deploy.sh`.
---
# Source: pgthaw/templates/deployment.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: "pgthaw"
  namespace: "pgthaw-system"
  labels:
    app.kubernetes.io/name: pgthaw
    app.kubernetes.io/instance: "pgthaw"
    app.kubernetes.io/version: "0.1.0"
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: pgthaw
      app.kubernetes.io/instance: "pgthaw"

---
# Source: pgthaw/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "pgthaw"
  namespace: "pgthaw-system"
  labels:
    app.kubernetes.io/name: pgthaw
    app.kubernetes.io/instance: "pgthaw"
    app.kubernetes.io/version: "0.1.0"
---
# Source: pgthaw/templates/webhook.yaml
# The operator fills this, and the caBundle below, so that rendering gives the same result each time.
apiVersion: v1
kind: Secret
metadata:
  name: "pgthaw"
  namespace: "pgthaw-system"
  labels:
    app.kubernetes.io/name: pgthaw
    app.kubernetes.io/instance: "pgthaw"
    app.kubernetes.io/version: "0.1.0"
---
# Source: pgthaw/templates/rbac.yaml
# What it may do in each namespace that it serves.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "pgthaw"
  labels:
    app.kubernetes.io/name: pgthaw
    app.kubernetes.io/instance: "pgthaw"
    app.kubernetes.io/version: "0.1.0"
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
    resources: [backups, restores]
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
    verbs: [get, create, patch, list, watch]
  # Only events say why a Job has no pod, or why a volume does not mount.
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
---
# Source: pgthaw/templates/rbac.yaml
# What belongs to no namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: pgthaw-cluster
  labels:
    app.kubernetes.io/name: pgthaw
    app.kubernetes.io/instance: "pgthaw"
    app.kubernetes.io/version: "0.1.0"
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: ["pgthaw"]
    verbs: [get, update]
  - apiGroups: [""]
    resources: [persistentvolumes]
    verbs: [patch]
---
# Source: pgthaw/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: "pgthaw"
  labels:
    app.kubernetes.io/name: pgthaw
    app.kubernetes.io/instance: "pgthaw"
    app.kubernetes.io/version: "0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "pgthaw"}
subjects:
  - kind: ServiceAccount
    name: "pgthaw"
    namespace: "pgthaw-system"
---
# Source: pgthaw/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: pgthaw-cluster
  labels:
    app.kubernetes.io/name: pgthaw
    app.kubernetes.io/instance: "pgthaw"
    app.kubernetes.io/version: "0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: pgthaw-cluster}
subjects:
  - kind: ServiceAccount
    name: "pgthaw"
    namespace: "pgthaw-system"
---
# Source: pgthaw/templates/rbac.yaml
# What it may do in its own namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: pgthaw-own
  namespace: "pgthaw-system"
  labels:
    app.kubernetes.io/name: pgthaw
    app.kubernetes.io/instance: "pgthaw"
    app.kubernetes.io/version: "0.1.0"
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: ["pgthaw"]
    verbs: [get, update]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: ["pgthaw"]
    verbs: [get, update]
---
# Source: pgthaw/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: pgthaw-own
  namespace: "pgthaw-system"
  labels:
    app.kubernetes.io/name: pgthaw
    app.kubernetes.io/instance: "pgthaw"
    app.kubernetes.io/version: "0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: pgthaw-own}
subjects:
  - kind: ServiceAccount
    name: "pgthaw"
    namespace: "pgthaw-system"

---
# Source: pgthaw/templates/webhook.yaml
apiVersion: v1
kind: Service
metadata:
  name: "pgthaw"
  namespace: "pgthaw-system"
  labels:
    app.kubernetes.io/name: pgthaw
    app.kubernetes.io/instance: "pgthaw"
    app.kubernetes.io/version: "0.1.0"
spec:
  selector:
    app.kubernetes.io/name: pgthaw
    app.kubernetes.io/instance: "pgthaw"
  ports: [{name: webhook, port: 443, targetPort: webhook}]
---
# Source: pgthaw/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: "pgthaw"
  namespace: "pgthaw-system"
  labels:
    app.kubernetes.io/name: pgthaw
    app.kubernetes.io/instance: "pgthaw"
    app.kubernetes.io/version: "0.1.0"
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: pgthaw
      app.kubernetes.io/instance: "pgthaw"
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: pgthaw
        app.kubernetes.io/name: pgthaw
        app.kubernetes.io/version: 0.1.0
    spec:
      serviceAccountName: "pgthaw"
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
            matchLabels:
              app.kubernetes.io/name: pgthaw
              app.kubernetes.io/instance: "pgthaw"
      containers:
        - name: operator
          image: "pgthaw:0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            - operator
            - --output=json
            - --namespace=pgthaw-system
            - --lease=pgthaw
            - --webhook=pgthaw
            - --populator
            - "--drill-image=14=postgres:14"
            - "--drill-image=15=postgres:15"
            - "--drill-image=16=postgres:16"
            - "--drill-image=17=postgres:17"
            - "--drill-image=18=postgres:18"
          ports: [{name: webhook, containerPort: 9443}, {name: metrics, containerPort: 8080}]
          readinessProbe: {httpGet: {path: /readyz, port: metrics}, periodSeconds: 2, timeoutSeconds: 5}
          livenessProbe: {httpGet: {path: /healthz, port: metrics}, timeoutSeconds: 5}
          env:
            - name: PGTHAW_IMAGE
              value: "pgthaw:0.1.0"
            - name: PGTHAW_IMAGE_PULL_POLICY
              value: IfNotPresent
            - name: PGTHAW_LOG
              value: "info"
          resources:
            limits:
              memory: 256Mi
            requests:
              cpu: 10m
              memory: 64Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
---
# Source: pgthaw/templates/webhook.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: "pgthaw"
  labels:
    app.kubernetes.io/name: pgthaw
    app.kubernetes.io/instance: "pgthaw"
    app.kubernetes.io/version: "0.1.0"
webhooks:
  - name: hibernator.pgthaw.dev
    admissionReviewVersions: [v1]
    clientConfig:
      service:
        name: "pgthaw"
        namespace: "pgthaw-system"
        path: /inject
    objectSelector:
      matchLabels: {pgthaw.dev/hibernator: enabled}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
    # A database that starts cold is better than one that does not start.
    failurePolicy: Ignore
    sideEffects: None
    timeoutSeconds: 5
---
# Source: pgthaw/templates/webhook.yaml
# The operator may update the configuration above. With other rules it would be shown every Secret.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: "pgthaw"
  labels:
    app.kubernetes.io/name: pgthaw
    app.kubernetes.io/instance: "pgthaw"
    app.kubernetes.io/version: "0.1.0"
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [admissionregistration.k8s.io]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [mutatingwebhookconfigurations]
        resourceNames: ["pgthaw"]
  matchConditions:
    - name: by-the-operator
      expression: request.userInfo.username == "system:serviceaccount:pgthaw-system:pgthaw"
  validations:
    - message: the operator may change only the caBundle
      expression: >-
        size(object.webhooks) == size(oldObject.webhooks) && object.webhooks.all(new, oldObject.webhooks.exists(old,
          new.?rules == old.?rules &&
          new.?namespaceSelector == old.?namespaceSelector &&
          new.?objectSelector == old.?objectSelector &&
          new.?failurePolicy == old.?failurePolicy &&
          new.?clientConfig.?service == old.?clientConfig.?service &&
          new.name == old.name))
---
# Source: pgthaw/templates/webhook.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: "pgthaw"
  labels:
    app.kubernetes.io/name: pgthaw
    app.kubernetes.io/instance: "pgthaw"
    app.kubernetes.io/version: "0.1.0"
spec:
  policyName: "pgthaw"
  validationActions: [Deny]
