# Each case is the one finding, as its field under spec and its key, and the spec that the CRD alone would accept.
# A null finding marks a sound spec that is close to a faulty one.
- [execution.memoryRequest request.aboveDefaultLimit, {execution: {memoryRequest: 2Gi}}]
- [null, {execution: {memoryRequest: 1024Mi}}]
- [execution.cpuLimit limit.belowDefaultRequest, {execution: {cpuLimit: 100m}}]
- [null, {execution: {cpuLimit: "0.25"}}]
- [execution.memoryLimit limit.belowDefaultRequest, {execution: {memoryLimit: 256Mi}}]
- [execution.cpuRequest quantity.notPositive, {execution: {cpuRequest: "0"}}]
- [execution.memoryRequest quantity.invalid, {execution: {memoryRequest: 512K}}]
- [serviceAccountName value.malformed, {serviceAccountName: a..b}]
- [storage.storageClassName value.malformed, {profile: PersistentFleet, storage: {storageClassName: a-.b}}]
- ["env[0].secretKeyRef.key value.malformed", {env: [{name: CELLD_A, secretKeyRef: {name: s, key: ..data}}]}]
- ["env[0].secretKeyRef.name value.malformed", {env: [{name: CELLD_A, secretKeyRef: {name: s..t, key: k}}]}]
- [null, {env: [{name: CELLD_NODE_COUNT, value: ""}, {name: CELLD_TESTING, value: a}]}]
- [maintenance.restartToken value.tooLong, {maintenance: {restartToken: éééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééé}}]
- [telemetry.collectorURL url.invalid, {telemetry: {collectorURL: "http://c:70000", egress: &pods {podLabels: {app: c}}}}]
- [telemetry.collectorURL url.invalid, {telemetry: {collectorURL: "http://:4318", egress: *pods}}]
- [telemetry.collectorURL url.invalid, {telemetry: {collectorURL: "http://a b/", egress: *pods}}]
- [null, {telemetry: {collectorURL: "https://[::1]:4318/a%20b", egress: {cidr: "::1/128"}}}]
- [telemetry.egress.cidr egress.notSingle, {telemetry: {collectorURL: "http://c", egress: {cidr: 127.0.0.0/24}}}]
- [telemetry.egress.cidr egress.otherHost, {telemetry: {collectorURL: "http://127.0.0.1", egress: {cidr: 127.0.0.2/32}}}]
- [telemetry.egress.cidr egress.cidr, {telemetry: {collectorURL: "http://c", egress: {cidr: 127.0.0.2}}}]
- [telemetry.egress.namespace egress.namespace, {telemetry: {collectorURL: "http://c", egress: {cidr: 127.0.0.2/32, namespace: a}}}]
- [telemetry.egress.namespace value.malformed, {telemetry: {collectorURL: "http://c", egress: {podLabels: {a: b}, namespace: A}}}]
- ["telemetry.egress.podLabels[a b] value.malformed", {telemetry: {collectorURL: "http://c", egress: {podLabels: {a b: c}}}}]
- ["telemetry.egress.podLabels[a] value.malformed", {telemetry: {collectorURL: "http://c", egress: {podLabels: {a: -c}}}}]
- [export.kafka.egress.cidr egress.hostBits, {export: {sink: Kafka, kafka: {brokers: ["k:1"], egress: {cidr: 127.0.0.1/8}}}}]
- [null, {export: {sink: Kafka, kafka: {brokers: ["k:1", "[::1]:2"], egress: {cidr: 127.0.0.0/8}}}}]
- ["export.kafka.brokers[0] export.broker", {export: {sink: Kafka, kafka: {brokers: ["k:0"], egress: *pods}}}]
- ["export.kafka.brokers[1] export.broker", {export: {sink: Kafka, kafka: {brokers: ["k:1", "::1:9092"], egress: *pods}}}]
- ["export.classes[0] export.systemClass", {export: {classes: [__Queue]}}]
- ["export.classes[0] export.systemClass", {export: {classes: [__Workflow]}}]
- ["export.classes[0] export.systemClass", {export: {classes: [__Workflow.Order]}}]
- ["export.classes[1] export.systemClass", {export: {classes: [Queue, app.cron]}}]
- ["routing.hostnames[1] value.malformed", {routing: {hostnames: ["*.example.com", 127.0.0.1], source: &edge {namespace: e, podLabels: {a: b}}, gateway: {name: g}}}]
- ["routing.ingress.annotations[a/b/c] value.malformed", {routing: {hostnames: [a], source: *edge, ingress: {className: c, annotations: {a/b/c: d}}}}]
- - storage.endpoint.url url.invalid
  - storage: {prefix: p, previewFleetRef: &pool {name: q, uid: "1"}, endpoint: {url: 'http://a\b', credentialsSecretName: s, egress: *pods}}
- - storage.initialization.target.storageURL storage.seedTarget
  - storage:
      bucket: pool
      prefix: p
      previewFleetRef: *pool
      initialization: &seed
        executor: e
        deadline: "2030-01-01T00:00:00Z"
        sourceFleet: {namespace: a, name: b, uid: c}
        selection: {source: s, objects: [{class: C, id: i}]}
        target: {previewName: a, previewUID: b, fleetName: c, previewFleetRef: *pool, storageURL: "s3://pool/other"}
- [null, {storage: {bucket: pool, prefix: other, previewFleetRef: *pool, initialization: *seed}}]
- [storage.initialization.target.previewFleetRef storage.seedTarget, {storage: {bucket: pool, prefix: other, previewFleetRef: {name: q, uid: "2"}, initialization: *seed}}]
