# A fleet with a pool, a policy for its namespace, and one preview.
apiVersion: celld.eric.dev/v1alpha1
kind: CelldFleet
metadata: {name: docs, namespace: fleets}
spec:
  profile: Bucket
  runtimeImage: &image registry.example.com/celld@sha256:0000000000000000000000000000000000000000000000000000000000000000
  serviceAccountName: celld
  storage: {bucket: example-docs-cells, region: us-east-1}
  placement: {zones: [us-east-1a, us-east-1b, us-east-1c], azCount: 3}
  previews:
    runtimeImage: *image
    serviceAccountName: celld
    storage: {bucket: example-docs-previews, region: us-east-1}
    zone: us-east-1a
    routing:
      baseDomain: previews.example.com
      source: {namespace: edge, podLabels: {app.kubernetes.io/name: traefik}}
      ingress: {className: traefik, tlsSecretName: previews-wildcard}
---
apiVersion: celld.eric.dev/v1alpha1
kind: CelldPreviewPolicy
metadata: {name: default, namespace: fleets}
spec:
  maxPreviewsPerUser: 5
  defaultTTL: 8h
  maxTTL: 3d
  sleepAfterIdle: 30m
  expiredGracePeriod: 1d
---
apiVersion: celld.eric.dev/v1alpha1
kind: CelldPreview
metadata: {name: search-box, namespace: fleets}
spec:
  fleetRef: {name: docs}
  source: feature/search-box
