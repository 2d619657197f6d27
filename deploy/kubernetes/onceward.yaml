# Runs Spin in a container, because the containerd shim (0.24) embeds Spin 3.6 and Onceward needs 4.1.
apiVersion: core.spinkube.dev/v1alpha1
kind: SpinAppExecutor
metadata:
  name: onceward-spin
spec:
  createDeployment: true
  deploymentConfig:
    installDefaultCACerts: true
    # An image whose entry point is Spin 4.1 or later.
    spinImage: YOUR_REGISTRY/spin:4.1
---
apiVersion: core.spinkube.dev/v1alpha1
kind: SpinApp
metadata:
  name: onceward
spec:
  executor: onceward-spin
  image: YOUR_REGISTRY/onceward:VERSION
  replicas: 2
  # All but `ticker`, whose cron trigger is a plugin. drain.yaml does its job.
  components: [admin, coordinator, drainer, notifications, receipts, transfers]
  runtimeConfig:
    keyValueStores:
      - {name: default, type: spin}
  variables:
    - {name: api_key, valueFrom: {secretKeyRef: {name: onceward, key: api_key}}}
    - {name: admin_key, valueFrom: {secretKeyRef: {name: onceward, key: admin_key}}}
    - {name: database_url, valueFrom: {secretKeyRef: {name: onceward, key: database_url}}}
    - {name: audit_database_url, valueFrom: {secretKeyRef: {name: onceward, key: audit_database_url, optional: true}}}
    - {name: bundle_id, valueFrom: {secretKeyRef: {name: onceward, key: bundle_id, optional: true}}}
    - {name: app_apple_id, valueFrom: {secretKeyRef: {name: onceward, key: app_apple_id, optional: true}}}
    - {name: apple_issuer_id, valueFrom: {secretKeyRef: {name: onceward, key: apple_issuer_id, optional: true}}}
    - {name: apple_key_id, valueFrom: {secretKeyRef: {name: onceward, key: apple_key_id, optional: true}}}
    - {name: apple_private_key, valueFrom: {secretKeyRef: {name: onceward, key: apple_private_key, optional: true}}}
  # No liveness check: /healthz fails with the database, and a restart would not mend that.
  checks:
    readiness:
      httpGet: {path: /healthz, httpHeaders: []}
      timeoutSeconds: 5
  resources:
    requests: {cpu: "1", memory: 1Gi}
