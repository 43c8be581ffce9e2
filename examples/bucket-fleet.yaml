# Two members on temporary disks. Every write is in the bucket before it is acknowledged.
apiVersion: celld.eric.dev/v1alpha1
kind: CelldFleet
metadata:
  name: chat
  namespace: fleets
spec:
  profile: Bucket
  replicas: 2
  # Put the digest of your celld build here.
  runtimeImage: registry.example.com/celld@sha256:03c621260697b826d67f5bf13ab991e403d3e6da8b86f6c2c3a55231babe91ce
  serviceAccountName: celld
  storage:
    bucket: chat-cells
    region: us-east-1
  placement:
    zones: [us-east-1a, us-east-1b]
    azCount: 2
