# A fleet on EKS that signs in to AWS S3 as its ServiceAccount. See docs/stores.md.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: celld-eks
  namespace: fleets
  annotations:
    # With EKS Pod Identity, leave this out and create a Pod Identity association instead.
    eks.amazonaws.com/role-arn: arn:aws:iam::111122223333:role/celld
---
apiVersion: celld.eric.dev/v1alpha1
kind: CelldFleet
metadata:
  name: eks
  namespace: fleets
spec:
  profile: Bucket
  runtimeImage: ghcr.io/denoland/celld:0.6.2@sha256:b85983dcf410bcf710bbc30f400d8654123cb2b541ca4d84d7e299009a6ee97a
  serviceAccountName: celld-eks
  storage:
    bucket: example-eks-cells
    region: us-east-1
  placement:
    zones: [us-east-1a, us-east-1b, us-east-1c]
  env:
    # Without this, celld never deletes the old copies of a database from the bucket.
    - {name: CELLD_LTX_RETENTION_SECS, value: "604800"}
