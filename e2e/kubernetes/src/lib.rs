//! End-to-end tests on a Kubernetes cluster.
