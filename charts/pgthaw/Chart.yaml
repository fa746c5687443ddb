apiVersion: v2
name: pgthaw
description: Backs PostgreSQL up to object storage, and restores it onto claims fast
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.33.0-0"
