kind: CelldFleet
metadata: {name: a, creationTimestamp: "2026-01-01T00:00:00Z"}
spec:
  profile: Bucket
  replicas: 1
  serviceAccountName: &a a
  storage: {bucket: abc, region: us-east-1, scratch: {request: 1Mi, limit: 2Mi}}
  placement: {zones: [us-east-1a], azCount: 1}
  env: [{name: CELLD_A, value: *a}]
