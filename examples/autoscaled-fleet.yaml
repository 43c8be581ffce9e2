# A fleet that the capacity policy sizes. Try it against examples/load.csv with `celld-operator simulate`.
apiVersion: celld.eric.dev/v1alpha1
kind: CelldFleet
metadata:
  name: store
  namespace: fleets
spec:
  profile: Bucket
  # Put the digest of your celld build here.
  runtimeImage: registry.example.com/celld@sha256:03c621260697b826d67f5bf13ab991e403d3e6da8b86f6c2c3a55231babe91ce
  serviceAccountName: celld
  storage:
    bucket: store-cells
    region: us-east-1
  placement:
    zones: [us-east-1a, us-east-1b, us-east-1c]
    azCount: 3
  capacity:
    mode: Automatic
    maxReplicas: 8
