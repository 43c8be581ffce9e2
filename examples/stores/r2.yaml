# A fleet on any cluster, with Cloudflare R2. See docs/stores.md.
# The Secret r2 must have the keys AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: celld-r2
  namespace: fleets
---
apiVersion: celld.eric.dev/v1alpha1
kind: CelldFleet
metadata:
  name: r2
  namespace: fleets
spec:
  profile: Bucket
  runtimeImage: ghcr.io/denoland/celld:0.6.2@sha256:b85983dcf410bcf710bbc30f400d8654123cb2b541ca4d84d7e299009a6ee97a
  serviceAccountName: celld-r2
  storage:
    bucket: celld
    prefix: shop
    region: auto
    # Put your account's ID in place of ACCOUNT.
    endpoint: {url: "https://ACCOUNT.r2.cloudflarestorage.com"}
    credentials: {secretName: r2}
  lifecycle:
    # A longer lease means fewer billed requests, and a slower failover.
    leaseSeconds: 30
  env:
    # Without this, celld never deletes the old copies of a database from the bucket.
    - {name: CELLD_LTX_RETENTION_SECS, value: "604800"}
