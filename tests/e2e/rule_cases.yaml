# Each case has a change that is accepted and one that is refused, as merge patches.
pieces:
  - &persistent {profile: PersistentFleet, storage: {storageClassName: disks}}
  - &pods {podLabels: {app: a}}
  - &source {namespace: edge, podLabels: {app: proxy}}
  - &pool {name: parent, uid: "1"}
  - &endpoint {url: "http://store", credentialsSecretName: store, egress: *pods}
  - &pooled {storage: {prefix: p, previewFleetRef: *pool}}
  - &routed {routing: {hostnames: [a.example.com], source: *source, ingress: {className: c}}}
  - &traced {telemetry: {collectorURL: "http://collector", egress: *pods}}
  - &kafka {export: {sink: Kafka, kafka: {brokers: ["k:9092"], egress: *pods}}}
  - &previews
    previews:
      runtimeImage: r.example.com/celld@sha256:aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
      serviceAccountName: celld
      zone: us-east-1a
      storage: {bucket: previews, region: us-east-1, endpoint: *endpoint}
      routing: {baseDomain: example.com, source: *source, ingress: {className: c, tlsSecretName: tls}}
  - &seed
    executor: e
    deadline: "2030-01-01T00:00:00Z"
    sourceFleet: {namespace: a, name: b, uid: c}
    selection: {source: s, objects: [{class: C, id: i}]}
    target: {previewName: a, previewUID: b, fleetName: c, previewFleetRef: *pool, storageURL: "s3://own/p"}
  - &claim {phase: Running, executorID: e, targetFleetUID: u}
  - &snapshot {class: C, id: i, snapshotID: s, sourceVersion: v, digest: aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa}
  - &manifest {manifest: {objects: [*snapshot]}}

# `with` is part of both specs; `from` is a stored spec that the change edits. A change that is text is the name.
# FULL is 4,096 bytes in 2,048 characters.
fleets:
  - {accepted: a234567890123456789012345678901234567890, refused: a2345678901234567890123456789012345678901}
  - {accepted: no-dots, refused: with.dots}
  - {from: *previews, accepted: {previews: {zone: us-east-1b, execution: {cpuRequest: "1"}}}, refused: {previews: {storage: {bucket: other}}}}
  - {from: *previews, accepted: {replicas: 4}, refused: {previews: {serviceAccountName: other}}}
  - {from: *previews, accepted: {previews: {routing: {scheme: https}}}, refused: {previews: null}}
  - {from: {}, accepted: *previews, refused: *persistent}
  - {from: {}, accepted: {serviceAccountName: other, storage: {sizeGiB: 9}, placement: null}, refused: {storage: {prefix: p}}}
  - {from: *persistent, accepted: {storage: {sizeGiB: 11}}, refused: {storage: {sizeGiB: 9}}}
  - {from: *persistent, accepted: {serviceAccountName: other}, refused: {storage: {storageClassName: other}}}
  - {from: *persistent, accepted: {placement: {zones: [us-east-1c, us-east-1a, us-east-1b]}}, refused: {placement: {mode: Relaxed}}}
  - {from: {}, accepted: {bucketWorkload: Deployment}, refused: {bucketWorkload: Ordered}}
  - {with: *previews, accepted: {}, refused: {previews: {storage: {bucket: own}}}}
  - {with: *previews, accepted: {export: {bucket: {name: changes}}}, refused: {export: {bucket: {name: previews}}}}
  - {with: {storage: {scratch: {request: 1Gi, limit: 1Gi}}}, accepted: {}, refused: *persistent}
  - {with: *pooled, accepted: {}, refused: *persistent}
  - {with: {bucketWorkload: Ordered}, accepted: {}, refused: *persistent}
  - {accepted: {placement: {zones: [us-east-1a], azCount: 1}}, refused: {placement: {azCount: 2}}}
  - {accepted: {replicas: 3}, refused: {replicas: 2}}
  - {accepted: *persistent, refused: {profile: PersistentFleet}}
  - {accepted: {}, refused: {storage: {storageClassName: disks}}}
  - {with: {placement: {azCount: 1}}, accepted: {placement: {zones: [us-east-1f]}}, refused: {placement: {zones: [us-west-2a]}}}
  - {with: {placement: {azCount: 1}}, accepted: {placement: {zones: [us-east-1z]}}, refused: {placement: {zones: [us-east-11]}}}
  - {accepted: {capacity: {}}, refused: {capacity: {minReplicas: 2}}}
  - {accepted: {capacity: {minReplicas: 10}}, refused: {capacity: {minReplicas: 11}}}
  - {accepted: {capacity: {cpuLowMillicores: 199}}, refused: {capacity: {cpuLowMillicores: 200}}}
  - {accepted: {capacity: {memoryHighMiB: 385}}, refused: {capacity: {memoryHighMiB: 384}}}
  - {accepted: {capacity: {sampleIntervalSeconds: 45}}, refused: {capacity: {sampleIntervalSeconds: 46}}}
  - {with: {capacity: {maxWindowSeconds: 9}}, accepted: {capacity: {minWindowSeconds: 9}}, refused: {capacity: {minWindowSeconds: 10}}}
  - {accepted: {env: [{name: CELLD_A, value: ""}]}, refused: {env: [{name: CELLD_A}]}}
  - {accepted: {env: [{name: CELLD_A, secretKeyRef: &key {name: s, key: k}}]}, refused: {env: [{name: CELLD_A, value: a, secretKeyRef: *key}]}}
  - {accepted: {env: [{name: CELLD_NODES, value: a}]}, refused: {env: [{name: CELLD_NODE, value: a}]}}
  - {accepted: {env: [{name: CELLD_TESTS, value: a}]}, refused: {env: [{name: CELLD_EXPORTS, value: a}]}}
  - {accepted: {podAnnotations: {example.com/A_b.c: a}}, refused: {podAnnotations: {a b: a}}}
  - {accepted: {podAnnotations: {sidecar.istio.io/proxyCPU: a}}, refused: {podAnnotations: {sidecar.istio.io/nativeSidecar: a}}}
  - {accepted: {podAnnotations: {eric.dev/a: a}}, refused: {podAnnotations: {celld.eric.dev/a: a}}}
  - {accepted: {podAnnotations: {a: FULL}}, refused: {podAnnotations: {a: FULL.}}}
  - {accepted: {execution: {cpuRequest: "0.5", cpuLimit: 500m}}, refused: {execution: {cpuRequest: "0.5", cpuLimit: 499m}}}
  - {accepted: {execution: {memoryRequest: 1024Mi, memoryLimit: 1Gi}}, refused: {execution: {memoryRequest: 1Gi, memoryLimit: 1G}}}
  - {with: {lifecycle: {shutdownSeconds: 40}}, accepted: {lifecycle: {terminationGraceSeconds: 45}}, refused: {lifecycle: {terminationGraceSeconds: 44}}}
  - {accepted: {lifecycle: {shutdownSeconds: 25}}, refused: {lifecycle: {shutdownSeconds: 26}}}
  - {accepted: {lifecycle: {terminationGraceSeconds: 25}}, refused: {lifecycle: {terminationGraceSeconds: 24}}}
  - {with: *kafka, accepted: {}, refused: {export: {sink: null}}}
  - {with: *kafka, accepted: {export: {kafka: {auth: AwsMskIam}}}, refused: {export: {bucket: {}}}}
  - {accepted: {export: {maxRecordBytes: 9, queueBytes: 9}}, refused: {export: {maxRecordBytes: 10, queueBytes: 9}}}
  - {with: *kafka, accepted: {}, refused: {export: {kafka: {egress: {cidr: 127.0.0.0/8}}}}}
  - {with: *traced, accepted: {}, refused: {telemetry: {egress: {podLabels: null}}}}
  - {with: *traced, accepted: {telemetry: {sampler: traceidratio, samplerArg: "1"}}, refused: {telemetry: {sampler: traceidratio}}}
  - {with: *traced, accepted: {telemetry: {sampler: always_on}}, refused: {telemetry: {samplerArg: "1"}}}
  - {with: *routed, accepted: {}, refused: {routing: {gateway: {name: g}}}}
  - {with: *routed, accepted: {routing: {ingress: {annotations: {a: FULL}}}}, refused: {routing: {ingress: {annotations: {a: FULL.}}}}}
  - {with: *routed, accepted: {routing: {ingress: {annotations: {}}}}, refused: {routing: {ingress: {annotations: {celld.eric.dev/a: a}}}}}
  - {with: *routed, accepted: {routing: {ingress: {annotations: {kubernetes.io/a: a}}}}, refused: {routing: {ingress: {annotations: {kubernetes.io/ingress.class: a}}}}}
  - {accepted: {storage: {prefix: a/b}}, refused: {storage: {previewFleetRef: *pool}}}
  - {with: {storage: {initialization: *seed}}, accepted: *pooled, refused: {}}
  - {from: {<<: *persistent, placement: null}, accepted: {replicas: 1}, refused: {placement: {mode: Relaxed}}}
  - {accepted: {placement: {azCount: null}}, refused: {placement: {zones: null}}}
  - {with: {placement: {azCount: 1}}, accepted: {placement: {zones: [us-east-1-bos-1a]}}, refused: {placement: {zones: [us-east-12a]}}}
  - {with: {placement: {zones: [rack_7], azCount: null}}, accepted: {storage: {endpoint: *endpoint}}, refused: {}}
  - {with: {storage: {region: null}}, accepted: {storage: {provider: GCS}}, refused: {storage: {provider: S3}}}
  - {with: {storage: {endpoint: *endpoint}}, accepted: {storage: {provider: S3}}, refused: {storage: {provider: GCS}}}
  - {with: {storage: {provider: Azure}}, accepted: {storage: {azure: {accountName: shop}}}, refused: {}}
  - {with: {storage: {credentials: &keys {secretName: keys}}}, accepted: {}, refused: {storage: {endpoint: *endpoint}}}
  - {with: {storage: {endpoint: &private {url: "https://store", ca: {secretName: ca}}}}, accepted: {}, refused: {storage: {endpoint: {url: "http://store"}}}}
  - {with: {storage: {endpoint: *private}}, accepted: {}, refused: {storage: {endpoint: {ca: {configMapName: ca}}}}}
  - {accepted: {egress: [{to: *pods, ports: [{port: 1}]}]}, refused: {egress: [{to: {}, ports: [{port: 1}]}]}}
  - {with: *previews, accepted: {previews: {egress: [{to: *pods, ports: [{port: 1}]}]}}, refused: {previews: {egress: [{to: {}, ports: [{port: 1}]}]}}}
  - {with: *routed, accepted: {routing: {source: {namespace: null, podLabels: null, cidrs: [10.0.0.0/8]}}}, refused: {routing: {source: {namespace: null}}}}
  - with: *previews
    accepted: {previews: {zone: null, routing: {source: {cidrs: [10.0.0.0/8]}}}}
    refused: {previews: {routing: {source: {namespace: null, podLabels: null}}}}
  - {with: *previews, accepted: {previews: {storage: {region: null}}}, refused: {previews: {storage: {region: null, endpoint: null}}}}
  - with: *previews
    accepted: {previews: {storage: {endpoint: {url: "https://store", ca: {secretName: ca}}}}}
    refused: {previews: {storage: {provider: Azure, credentials: *keys, endpoint: {ca: {}}}}}
  - {with: *previews, accepted: {storage: {prefix: a}, previews: {storage: {bucket: own, prefix: b}}}, refused: {previews: {storage: {bucket: own, prefix: b}}}}
  - {with: *pooled, accepted: {storage: {endpoint: *endpoint}}, refused: {storage: {endpoint: {<<: *endpoint, egress: {}}}}}
  - {accepted: {storage: {scratch: {request: 1Gi, limit: 1024Mi}}}, refused: {storage: {scratch: {request: 1Gi, limit: 1023Mi}}}}
  - {accepted: {storage: {scratch: {request: "1", limit: 1Gi}}}, refused: {storage: {scratch: {request: "0", limit: 1Gi}}}}
  - {with: *previews, accepted: {previews: {zone: eu-west-1a}}, refused: {previews: {zone: eu-west-1a, storage: {endpoint: null}}}}
  - {with: *previews, accepted: {previews: {routing: {ingress: null, gateway: {name: g}}}}, refused: {previews: {routing: {ingress: null}}}}
  - {with: *previews, accepted: {previews: {routing: {scheme: http, ingress: {tlsSecretName: null}}}}, refused: {previews: {routing: {ingress: {tlsSecretName: null}}}}}
  - {with: *previews, accepted: {}, refused: {previews: {storage: {endpoint: {egress: {cidr: 127.0.0.1/32}}}}}}
  - with: *previews
    accepted: {previews: {routing: {ingress: {annotations: {a: FULL}}}}}
    refused: {previews: {routing: {ingress: {annotations: {a: FULL., celld.eric.dev/a: a, kubernetes.io/ingress.class: a}}}}}
  - with: *previews
    accepted: {previews: {execution: {cpuRequest: "1", cpuLimit: "1", memoryRequest: 1Gi, memoryLimit: 1Gi}}}
    refused: {previews: {execution: {cpuRequest: "2", cpuLimit: "1", memoryRequest: 2Gi, memoryLimit: 1Gi}}}
  - {with: *previews, accepted: {previews: {scratch: {request: 1Mi, limit: 1Mi}}}, refused: {previews: {scratch: {request: 2Mi, limit: 1Mi}}}}
  - {with: *previews, accepted: {previews: {scratch: {request: 1Ki, limit: 1Mi}}}, refused: {previews: {scratch: {request: 0Ki, limit: 1Mi}}}}

# A change is to the status unless it has `spec`. `after` lists the changes to the status that come first.
reservations:
  - {accepted: {spec: {bucket: b}}, refused: {spec: {fleetUID: other}}}
  - {accepted: {message: m}, refused: {phase: Pending}}
  - {seed: *seed, after: [{phase: Failed, message: m}], accepted: {message: m}, refused: {message: other}}
  - {seed: *seed, after: [*claim, *manifest], accepted: {message: m}, refused: {manifest: {objects: [{<<: *snapshot, snapshotID: other}]}}}
  - {seed: *seed, after: [*manifest], accepted: *manifest, refused: {manifest: null}}
  - {seed: *seed, after: [*claim], accepted: {executorID: e}, refused: {executorID: other}}
  - {seed: *seed, after: [{targetFleetUID: u}], accepted: {message: m}, refused: {targetFleetUID: null}}
  - {seed: *seed, after: [*claim, {canceled: true}], accepted: {message: still running}, refused: {canceled: false}}
  - {seed: *seed, after: [{phase: Pending}], accepted: *claim, refused: {<<: *claim, canceled: true}}
  - {seed: *seed, after: [*claim], accepted: {phase: Failed}, refused: {phase: Pending}}
  - {seed: *seed, after: [*claim], accepted: {phase: Canceled}, refused: {phase: null}}
  - {seed: *seed, accepted: *claim, refused: {phase: Running}}
  - {seed: *seed, after: [*claim], accepted: {<<: *manifest, phase: Succeeded}, refused: {phase: Succeeded}}
  - {seed: *seed, after: [*claim, *manifest], accepted: {phase: Succeeded}, refused: {phase: Succeeded, canceled: true}}
  - {seed: *seed, after: [*manifest], accepted: *claim, refused: {<<: *claim, phase: Succeeded}}
  - {seed: *seed, accepted: {targetFleetUID: u}, refused: {targetFleetUID: other}}

previews:
  - {from: {}, accepted: {source: other}, refused: {fleetRef: {name: other}}}
  - {from: {ttlSeconds: 600}, accepted: {ttlSeconds: 601}, refused: {ttlSeconds: 599}}
  - {from: {ttlSeconds: 86400}, accepted: {ttlSeconds: null}, refused: {ttlSeconds: 600}}
  - {from: {}, accepted: {revision: abc}, refused: {seed: {source: production, objects: [{class: Room, id: a}]}}}
  - {accepted: default, refused: other}
