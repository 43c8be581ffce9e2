# A Bucket fleet with numbered members, tuned, traced and exporting its changes to Kafka.
apiVersion: celld.eric.dev/v1alpha1
kind: CelldFleet
metadata:
  name: ledger
  namespace: fleets
spec:
  profile: Bucket
  bucketWorkload: Ordered
  replicas: 3
  # Put the digest of your celld build here.
  runtimeImage: registry.example.com/celld@sha256:03c621260697b826d67f5bf13ab991e403d3e6da8b86f6c2c3a55231babe91ce
  serviceAccountName: celld
  storage:
    bucket: ledger-cells
    region: us-east-1
  placement:
    zones: [us-east-1a, us-east-1b, us-east-1c]
    azCount: 3
  execution:
    cpuRequest: 500m
    memoryRequest: 1Gi
    memoryLimit: 2Gi
    maxResidentCells: 400
  lifecycle:
    shutdownSeconds: 40
    terminationGraceSeconds: 60
  env:
    - name: CELLD_LOG
      value: info
  telemetry:
    collectorURL: http://collector.observability.svc:4318
    egress:
      namespace: observability
      podLabels: {app: collector}
    sampler: traceidratio
    samplerArg: "0.1"
  export:
    sink: Kafka
    classes: [Account]
    kafka:
      brokers: ["kafka-0.kafka.streams.svc:9092", "kafka-1.kafka.streams.svc:9092"]
      topic: ledger-changes
      egress:
        namespace: streams
        podLabels: {app: kafka}
