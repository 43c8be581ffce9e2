# A fleet whose store is a MinIO in the namespace minio, with a certificate from a private CA. See docs/stores.md.
# The Secret minio must have the keys AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and the ConfigMap minio-ca the key
# ca.crt.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: celld-in-cluster
  namespace: fleets
---
apiVersion: celld.eric.dev/v1alpha1
kind: CelldFleet
metadata:
  name: in-cluster
  namespace: fleets
spec:
  profile: Bucket
  runtimeImage: ghcr.io/denoland/celld:0.6.2@sha256:b85983dcf410bcf710bbc30f400d8654123cb2b541ca4d84d7e299009a6ee97a
  serviceAccountName: celld-in-cluster
  storage:
    bucket: celld
    prefix: shop
    endpoint:
      url: https://minio.minio.svc:9000
      egress: {namespace: minio, podLabels: {app: minio}}
      ca: {configMapName: minio-ca}
    credentials: {secretName: minio}
  # Workers may call this database too.
  egress:
    - to: {namespace: orders, podLabels: {app: postgres}}
      ports: [{port: 5432}]
  env:
    # Without this, celld never deletes the old copies of a database from the bucket.
    - {name: CELLD_LTX_RETENTION_SECS, value: "604800"}
