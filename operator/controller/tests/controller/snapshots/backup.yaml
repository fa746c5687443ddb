apiVersion: batch/v1
kind: Job
metadata:
  annotations:
    pgthaw.dev/owner-name: monday
    pgthaw.dev/spec-digest: 73ba85714e80406694c0c9318d8718f0
  labels:
    app.kubernetes.io/managed-by: pgthaw
    pgthaw.dev/job: monday-backup-4af874e5f2
    pgthaw.dev/owner-kind: Backup
    pgthaw.dev/owner-uid: uid-1
  name: monday-backup-4af874e5f2
  namespace: team
  ownerReferences:
  - apiVersion: pgthaw.dev/v1alpha1
    controller: true
    kind: Backup
    name: monday
    uid: uid-1
spec:
  backoffLimit: 6
  podFailurePolicy:
    rules:
    - action: Ignore
      onPodConditions:
      - status: "True"
        type: DisruptionTarget
    - action: FailJob
      onExitCodes:
        containerName: pgthaw
        operator: In
        values:
        - 2
        - 3
  podReplacementPolicy: Failed
  template:
    metadata:
      annotations:
        pgthaw.dev/owner-name: monday
      labels:
        app.kubernetes.io/managed-by: pgthaw
        pgthaw.dev/job: monday-backup-4af874e5f2
        pgthaw.dev/owner-kind: Backup
        pgthaw.dev/owner-uid: uid-1
    spec:
      automountServiceAccountToken: false
      containers:
      - args:
        - backup
        - --output=json
        - --report=/dev/termination-log
        - --repo=s3://backups/shop
        - --request-id=uid-1
        - --full
        - --keep-damaged
        - --new-cluster=7123
        env:
        - name: AWS_ACCESS_KEY_ID
          valueFrom:
            secretKeyRef:
              key: AWS_ACCESS_KEY_ID
              name: backups
              optional: true
        - name: AWS_SECRET_ACCESS_KEY
          valueFrom:
            secretKeyRef:
              key: AWS_SECRET_ACCESS_KEY
              name: backups
              optional: true
        - name: AWS_SESSION_TOKEN
          valueFrom:
            secretKeyRef:
              key: AWS_SESSION_TOKEN
              name: backups
              optional: true
        - name: AWS_REGION
          valueFrom:
            secretKeyRef:
              key: AWS_REGION
              name: backups
              optional: true
        - name: AWS_DEFAULT_REGION
          valueFrom:
            secretKeyRef:
              key: AWS_DEFAULT_REGION
              name: backups
              optional: true
        - name: AWS_ENDPOINT_URL
          valueFrom:
            secretKeyRef:
              key: AWS_ENDPOINT_URL
              name: backups
              optional: true
        - name: AWS_VIRTUAL_HOSTED_STYLE_REQUEST
          valueFrom:
            secretKeyRef:
              key: AWS_VIRTUAL_HOSTED_STYLE_REQUEST
              name: backups
              optional: true
        - name: GOOGLE_SERVICE_ACCOUNT_KEY
          valueFrom:
            secretKeyRef:
              key: GOOGLE_SERVICE_ACCOUNT_KEY
              name: backups
              optional: true
        - name: GOOGLE_BASE_URL
          valueFrom:
            secretKeyRef:
              key: GOOGLE_BASE_URL
              name: backups
              optional: true
        - name: AZURE_STORAGE_ACCOUNT_NAME
          valueFrom:
            secretKeyRef:
              key: AZURE_STORAGE_ACCOUNT_NAME
              name: backups
              optional: true
        - name: AZURE_STORAGE_ACCOUNT_KEY
          valueFrom:
            secretKeyRef:
              key: AZURE_STORAGE_ACCOUNT_KEY
              name: backups
              optional: true
        - name: AZURE_STORAGE_SAS_TOKEN
          valueFrom:
            secretKeyRef:
              key: AZURE_STORAGE_SAS_TOKEN
              name: backups
              optional: true
        - name: AZURE_STORAGE_ENDPOINT
          valueFrom:
            secretKeyRef:
              key: AZURE_STORAGE_ENDPOINT
              name: backups
              optional: true
        - name: SSL_CERT_FILE
          value: /pgthaw/ca/ca.crt
        - name: PGTHAW_SOURCE
          valueFrom:
            secretKeyRef:
              key: uri
              name: shop-source
        - name: PGSSLROOTCERT
          value: /pgthaw/tls/sslrootcert
        - name: PGSSLCERT
          value: /pgthaw/tls/sslcert
        - name: PGSSLKEY
          value: /pgthaw/tls/sslkey
        envFrom:
        - prefix: UNUSED_
          secretRef:
            name: backups
        image: pgthaw:1
        name: pgthaw
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - mountPath: /pgthaw/ca
          name: volume-0
          readOnly: true
        - mountPath: /pgthaw/tls
          name: volume-1
          readOnly: true
      enableServiceLinks: false
      restartPolicy: Never
      securityContext:
        fsGroup: 999
        fsGroupChangePolicy: OnRootMismatch
        runAsGroup: 999
        runAsNonRoot: true
        runAsUser: 999
        seccompProfile:
          type: RuntimeDefault
      volumes:
      - configMap:
          items:
          - key: store.pem
            path: ca.crt
          name: authorities
        name: volume-0
      - name: volume-1
        secret:
          defaultMode: 288
          items:
          - key: ca.crt
            path: sslrootcert
          - key: tls.crt
            path: sslcert
          - key: tls.key
            path: sslkey
          secretName: shop-source
