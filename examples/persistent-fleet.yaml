# Three members in three zones, each with a disk of its own.
apiVersion: celld.eric.dev/v1alpha1
kind: CelldFleet
metadata:
  name: shop
  namespace: fleets
spec:
  profile: PersistentFleet
  replicas: 3
  # Put the digest of your celld build here.
  runtimeImage: registry.example.com/celld@sha256:03c621260697b826d67f5bf13ab991e403d3e6da8b86f6c2c3a55231babe91ce
  serviceAccountName: celld
  storage:
    bucket: shop-cells
    region: us-east-1
    # Use a class with reclaimPolicy Retain, so that a volume outlives a deleted claim.
    storageClassName: celld-disks
    sizeGiB: 20
  placement:
    zones: [us-east-1a, us-east-1b, us-east-1c]
    azCount: 3
