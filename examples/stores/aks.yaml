# A fleet on AKS that signs in to Azure Blob Storage as its ServiceAccount. See docs/stores.md.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: celld-aks
  namespace: fleets
  annotations:
    azure.workload.identity/client-id: 00000000-0000-0000-0000-000000000000
---
apiVersion: celld.eric.dev/v1alpha1
kind: CelldFleet
metadata:
  name: aks
  namespace: fleets
spec:
  profile: Bucket
  runtimeImage: ghcr.io/denoland/celld:0.6.2@sha256:b85983dcf410bcf710bbc30f400d8654123cb2b541ca4d84d7e299009a6ee97a
  serviceAccountName: celld-aks
  storage:
    provider: Azure
    azure: {accountName: examplecells}
    bucket: cells
  placement:
    zones: [eastus-1, eastus-2, eastus-3]
  env:
    # Without this, celld never deletes the old copies of a database from the bucket.
    - {name: CELLD_LTX_RETENTION_SECS, value: "604800"}
