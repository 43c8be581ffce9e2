# What the Go operator leaves of a seeded preview whose gate is open.
marks:
  finalizers: [celld.eric.dev/preview]
  annotations:
    celld.eric.dev/preview-fleet-created: "true"
    celld.eric.dev/preview-parent-fleet-uid: $PARENT
    celld.eric.dev/preview-url: http://$CHILD.previews.example.com
child:
  apiVersion: celld.eric.dev/v1alpha1
  kind: CelldFleet
  metadata:
    name: $CHILD
    finalizers: [celld.eric.dev/lifecycle-protection]
    ownerReferences:
      - {apiVersion: celld.eric.dev/v1alpha1, kind: CelldPreview, name: adopted, uid: $PREVIEW, controller: true, blockOwnerDeletion: false}
  spec:
    profile: Bucket
    bucketWorkload: Ordered
    replicas: 1
    runtimeImage: $IMAGE
    serviceAccountName: celld
    placement: {zones: [us-east-1a], azCount: 1, mode: Relaxed}
    storage:
      bucket: fleets-pool
      region: us-east-1
      prefix: $CHILD
      sizeGiB: 10
      previewFleetRef: {name: shop, uid: $PARENT}
      scratch: {request: 8Mi, limit: 100Mi}
      initialization:
        executor: celld-snapshot-v1
        sourceFleet: {namespace: live, name: shop, uid: "1"}
        target: {previewName: adopted, previewUID: $PREVIEW, fleetName: $CHILD, previewFleetRef: {name: shop, uid: $PARENT}, storageURL: "s3://fleets-pool/$CHILD"}
        selection: {source: production, objects: [{class: Cart, id: z}, {class: Room, id: b}], alarms: Clear}
        deadline: "$DEADLINE"
    execution: {cpuRequest: 25m, cpuLimit: "1", memoryRequest: 64Mi, memoryLimit: 256Mi, maxResidentCells: 8, idleEvictSeconds: 30}
    env:
      - {name: CELLD_MAX_STATELESS_ISOLATES, value: "1"}
      - {name: CELLD_MAX_REQUESTS, value: "8"}
      - {name: CELLD_MAX_CELL_REQUESTS, value: "4"}
      - {name: CELLD_MAX_REQUEST_BODY_BYTES, value: "1048576"}
      - {name: CELLD_LOCAL_CACHE_MAX_BYTES, value: "26214400"}
    routing:
      hostnames: [$CHILD.previews.example.com]
      source: {namespace: fleets, podLabels: {app: proxy}}
      ingress: {className: edge}
prefix: {bucket: fleets-pool, prefix: $CHILD, fleetNamespace: fleets, fleetName: $CHILD, initialReplicas: 1}
pool: {bucket: fleets-pool, ownerKind: FleetPreviews, fleetNamespace: fleets, fleetName: shop, fleetUID: $PARENT}
hashedPool: '{"seeding":{"executor":"celld-snapshot-v1","sources":[{"name":"production","fleetRef":{"namespace":"live","name":"shop","uid":"1"}}]},"runtimeImage":"$IMAGE","serviceAccountName":"celld","storage":{"bucket":"fleets-pool","region":"us-east-1"},"zone":"us-east-1a","routing":{"baseDomain":"previews.example.com","scheme":"http","source":{"namespace":"fleets","podLabels":{"app":"proxy"}},"ingress":{"className":"edge"}},"execution":{"cpuLimit":"1"},"scratch":{"request":"8Mi","limit":"100Mi"}}'
hashedChild: '{"bucketWorkload":"Ordered","profile":"Bucket","replicas":1,"serviceAccountName":"celld","storage":{"initialization":{"executor":"celld-snapshot-v1","sourceFleet":{"namespace":"live","name":"shop","uid":"1"},"target":{"previewName":"adopted","previewUID":"$PREVIEW","fleetName":"$CHILD","previewFleetRef":{"name":"shop","uid":"$PARENT"},"storageURL":"s3://fleets-pool/$CHILD"},"selection":{"source":"production","objects":[{"class":"Cart","id":"z"},{"class":"Room","id":"b"}],"alarms":"Clear"},"deadline":"$DEADLINE"},"prefix":"$CHILD","previewFleetRef":{"name":"shop","uid":"$PARENT"},"scratch":{"request":"8Mi","limit":"100Mi"},"bucket":"fleets-pool","region":"us-east-1","sizeGiB":10},"placement":{"zones":["us-east-1a"],"azCount":1,"mode":"Relaxed"},"execution":{"cpuRequest":"25m","cpuLimit":"1","memoryRequest":"64Mi","memoryLimit":"256Mi","maxResidentCells":8,"idleEvictSeconds":30},"env":[{"name":"CELLD_MAX_STATELESS_ISOLATES","value":"1"},{"name":"CELLD_MAX_REQUESTS","value":"8"},{"name":"CELLD_MAX_CELL_REQUESTS","value":"4"},{"name":"CELLD_MAX_REQUEST_BODY_BYTES","value":"1048576"},{"name":"CELLD_LOCAL_CACHE_MAX_BYTES","value":"26214400"}]}'
