# A fleet on GKE that signs in to Cloud Storage as its ServiceAccount. See docs/stores.md.
# The operator's configuration must have `consent: {metadataEgress: [fleets]}`.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: celld-gke
  namespace: fleets
---
apiVersion: celld.eric.dev/v1alpha1
kind: CelldFleet
metadata:
  name: gke
  namespace: fleets
spec:
  profile: Bucket
  runtimeImage: ghcr.io/denoland/celld:0.6.2@sha256:b85983dcf410bcf710bbc30f400d8654123cb2b541ca4d84d7e299009a6ee97a
  serviceAccountName: celld-gke
  storage:
    provider: GCS
    bucket: example-gke-cells
  placement:
    zones: [europe-west1-b, europe-west1-c, europe-west1-d]
  env:
    # Without this, celld never deletes the old copies of a database from the bucket.
    - {name: CELLD_LTX_RETENTION_SECS, value: "604800"}
