# Each spec is merged into a sound Bucket fleet on AWS S3. The namespaces gke-* have consent to metadata egress, and the
# namespace open to every network.
pieces:
  - &keys {secretName: keys}
  - &stock ghcr.io/denoland/celld:0.6.3@sha256:DIGEST
  - &fork ghcr.io/ewhauser/celld:0.6.2-ewhauser.5@sha256:DIGEST
  - &disks {storageClassName: disks}
  - &stopAll {upgradeStrategy: StopAll}
  - &http [{port: 80}]
  - &b2 {endpoint: {url: "https://s3.us-west-004.backblazeb2.com"}, credentials: *keys}
  - &gcs {provider: GCS, region: null}
  - &retired [{name: CELLD_VAR_A, value: a}]
  - &kafka {sink: Kafka, kafka: {brokers: ["k:9092"], egress: {podLabels: {a: b}}}}
  - &pool
    runtimeImage: *stock
    serviceAccountName: celld
    routing: {baseDomain: example.com, scheme: http, source: {cidrs: [10.0.0.0/16]}, gateway: {name: g}}
cases:
  # Stores
  - finds: []
    spec:
      runtimeImage: *stock
      placement: null
      storage: {prefix: shop, region: auto, endpoint: {url: "https://ACCOUNT.r2.cloudflarestorage.com"}, credentials: *keys}
  - {spec: {storage: *b2}, finds: [error storage.endpoint.url noConditionalWrites]}
  - {spec: {storage: *b2, replicas: 4}, old: {storage: *b2}, finds: [warning storage.endpoint.url noConditionalWrites]}
  - {spec: {storage: {endpoint: {url: "https://FSN1.your-objectstorage.com."}, credentials: *keys}}, finds: [error storage.endpoint.url noConditionalWrites]}
  - {spec: {storage: {endpoint: {url: "https://nyc3.digitaloceanspaces.com"}, credentials: *keys}}, finds: [error storage.endpoint.url noConditionalWrites]}
  - {spec: {storage: {endpoint: {url: "https://storage.googleapis.com"}, credentials: *keys}}, finds: [error storage.endpoint.url noConditionalWrites]}
  - {spec: {storage: {endpoint: {url: "https://notbackblazeb2.com"}, credentials: *keys}}, finds: []}
  - {spec: {storage: {endpoint: {url: "http://garage:3900", egress: {podLabels: {a: b}}}, credentials: *keys}}, finds: [error storage.endpoint.url noConditionalWrites]}
  - {spec: {storage: {endpoint: {url: "https://garage.example.com"}, credentials: *keys}}, finds: [warning storage.endpoint.url maybeGarage]}
  - {spec: {previews: {<<: *pool, storage: {<<: *b2, bucket: pool}}}, finds: [error previews.storage.endpoint.url noConditionalWrites]}
  - {spec: {previews: {<<: *pool, storage: {bucket: pool, region: auto}}}, finds: [error previews.storage.region malformed]}
  - {spec: {storage: {bucket: both1, prefix: live}, previews: {<<: *pool, storage: {bucket: both1, prefix: previews, region: us-east-1}}}, finds: []}
  - {spec: {storage: {bucket: both2, prefix: live}, previews: {<<: *pool, storage: {bucket: both2, prefix: live/previews, region: us-east-1}}}, finds: [error previews.storage.bucket sharedBucket]}
  - {spec: {storage: {endpoint: {url: "http://minio:9000"}, credentials: *keys}}, finds: [error storage.endpoint.egress unreachable]}
  - {spec: {storage: {endpoint: {url: "http://minio:9000"}, credentials: *keys}, egress: [{to: {podLabels: {a: b}}, ports: [{port: 9000}]}]}, finds: []}
  - {spec: {storage: {endpoint: {url: "http://minio:9000"}, credentials: *keys}, egress: [{to: {podLabels: {a: b}}, ports: *http}]}, finds: [warning storage.endpoint.egress unreachable]}
  - {spec: {storage: {endpoint: {url: "http://10.1.2.3:9000", egress: {cidr: 10.1.0.0/16}}, credentials: *keys}}, finds: []}
  - {spec: {storage: {endpoint: {url: "http://10.1.2.3:9000", egress: {cidr: 10.2.0.0/16}}, credentials: *keys}}, finds: [error storage.endpoint.egress.cidr otherHost]}
  - {spec: {storage: {endpoint: {url: "https://0x0a.1"}, credentials: *keys}}, finds: [error storage.endpoint.url unusualHost]}
  - {spec: {storage: {endpoint: {url: "https://store.example.com"}}}, finds: [warning storage.credentials noCredentials]}
  - {spec: {storage: {endpoint: {url: "https://s3-fips.us-east-1.amazonaws.com"}}}, finds: []}
  - {spec: {storage: {region: auto}, placement: null}, finds: [error storage.region malformed]}
  - {spec: {storage: {bucket: a_b}}, finds: [error storage.bucket malformed]}
  - {spec: {storage: {<<: *gcs, bucket: a_b.example.com, credentials: *keys}}, finds: []}
  - {spec: {storage: {provider: GCS, credentials: *keys}}, finds: [warning storage.region ignoredRegion]}
  - {spec: {storage: {provider: Azure, azure: {accountName: shop}, region: null, bucket: a--b}}, finds: [error storage.bucket malformed]}
  - {spec: {storage: {bucket: both3}, previews: {<<: *pool, storage: {provider: GCS, bucket: both3, credentials: *keys}}}, finds: []}
  - {spec: {storage: &same {provider: GCS, region: null, bucket: both4, credentials: *keys}, previews: {<<: *pool, storage: *same}}, finds: [error previews.storage.bucket sharedBucket]}
  # Changes of version
  - {old: {runtimeImage: "registry.example.com/celld:0.1.4@sha256:DIGEST"}, spec: {runtimeImage: "registry.example.com/celld:0.2.0@sha256:DIGEST"}, finds: [error runtimeImage needsStopAll]}
  - {old: {runtimeImage: "registry.example.com/celld:0.2.1@sha256:DIGEST"}, spec: {runtimeImage: "registry.example.com/celld:0.3.0@sha256:DIGEST"}, finds: []}
  - {old: {runtimeImage: "registry.example.com/celld:0.3.0@sha256:DIGEST"}, spec: {runtimeImage: "registry.example.com/celld:0.4.1@sha256:DIGEST"}, finds: [error runtimeImage needsStopAll]}
  - {old: {runtimeImage: "registry.example.com/celld:0.4.0@sha256:DIGEST"}, spec: {runtimeImage: "registry.example.com/celld:0.4.1@sha256:DIGEST"}, finds: []}
  - {old: {runtimeImage: "registry.example.com/celld:0.4.1@sha256:DIGEST"}, spec: {runtimeImage: "registry.example.com/celld:v0.5.0@sha256:DIGEST"}, finds: [error runtimeImage needsStopAll]}
  - {old: {runtimeImage: "registry.example.com/celld:0.4.1@sha256:DIGEST"}, spec: {runtimeImage: "registry.example.com/celld:0.5.0@sha256:DIGEST", maintenance: *stopAll}, finds: []}
  - {old: {runtimeImage: "registry.example.com/celld:0.4.1@sha256:DIGEST"}, spec: {runtimeImage: "registry.example.com/celld:0.5.0@sha256:DIGEST", maintenance: {stopped: true}}, finds: []}
  - {old: {runtimeImage: "registry.example.com/celld:0.5.1@sha256:DIGEST"}, spec: {runtimeImage: "registry.example.com/celld:0.6.3@sha256:DIGEST"}, finds: []}
  - {old: {runtimeImage: "registry.example.com/celld:0.6.3@sha256:DIGEST"}, spec: {runtimeImage: "registry.example.com/celld:0.6.1@sha256:DIGEST"}, finds: []}
  - {old: {runtimeImage: "registry.example.com/celld:0.6.3@sha256:DIGEST"}, spec: {runtimeImage: "registry.example.com/celld:0.7.0@sha256:DIGEST"}, finds: [warning runtimeImage unknownUpgrade]}
  - {old: {runtimeImage: "registry.example.com/celld:0.4.0@sha256:DIGEST"}, spec: {runtimeImage: "registry.example.com/celld:0.3.0@sha256:DIGEST"}, finds: [error runtimeImage downgradeLosesWrites, error runtimeImage needsStopAll]}
  - {old: {runtimeImage: "registry.example.com/celld:0.3.0@sha256:DIGEST"}, spec: {runtimeImage: "registry.example.com/celld:0.2.1@sha256:DIGEST"}, finds: [error runtimeImage downgradeLosesWrites]}
  - {old: {runtimeImage: "registry.example.com/celld:0.4.1@sha256:DIGEST"}, spec: {runtimeImage: "registry.example.com/celld:0.4.0@sha256:DIGEST"}, finds: [error runtimeImage downgradeLosesWrites]}
  - {old: {runtimeImage: "registry.example.com/celld:0.5.0@sha256:DIGEST"}, spec: {runtimeImage: "registry.example.com/celld:0.4.1@sha256:DIGEST", maintenance: *stopAll}, finds: [error runtimeImage downgradeLosesWrites]}
  - old: {profile: PersistentFleet, storage: *disks, runtimeImage: "ghcr.io/ewhauser/celld:0.5.1-ewhauser.1@sha256:DIGEST"}
    spec: {profile: PersistentFleet, storage: *disks, runtimeImage: *fork}
    finds: [error runtimeImage needsStopAll]
  # Images and variables
  - {spec: {profile: PersistentFleet, storage: *disks, runtimeImage: *stock}, finds: [error runtimeImage stockPersistentFleet]}
  - {spec: {profile: PersistentFleet, storage: *disks, runtimeImage: *fork}, finds: []}
  - spec: {profile: PersistentFleet, storage: *disks, runtimeImage: *stock}
    old: {profile: PersistentFleet, storage: *disks, runtimeImage: *fork}
    finds: [error runtimeImage stockPersistentFleet]
  - spec: {profile: PersistentFleet, storage: *disks, runtimeImage: *stock}
    old: {profile: PersistentFleet, storage: *disks, runtimeImage: "ghcr.io/denoland/celld@sha256:DIGEST"}
    finds: [warning runtimeImage stockPersistentFleet]
  - {spec: {runtimeImage: *stock, export: {}}, finds: [warning export needsFork]}
  - {spec: {runtimeImage: *fork, export: *kafka}, finds: [warning export.sink needsKafka]}
  - {spec: {runtimeImage: "localhost:5000/celld@sha256:DIGEST", export: *kafka}, finds: []}
  - {spec: {runtimeImage: *stock, env: *retired}, finds: ["error env[0].name retired"]}
  - {spec: {runtimeImage: *stock, env: *retired}, old: {env: *retired}, finds: ["error env[0].name retired"]}
  - {spec: {runtimeImage: "registry.example.com/mine:7.0.0@sha256:DIGEST", env: *retired}, finds: ["warning env[0].name retired"]}
  - {spec: {env: [{name: CELLD_MAX_REQUESTS, value: "0"}]}, finds: ["error env[0].value unreadable"]}
  - {spec: {env: [{name: CELLD_LTX_RETENTION_SECS, value: 7d}]}, finds: ["error env[0].value unreadable"]}
  - {spec: {env: [{name: CELLD_LTX_PAGED, value: "true"}]}, finds: ["error env[0].value unreadable"]}
  - {spec: {env: [{name: CELLD_MAX_RSS_MB, value: "0"}, {name: CELLD_LOG_TRANSPORT, value: stream}]}, finds: []}
  # What the guard reserves
  - {spec: {podLabels: {team: web, app.kubernetes.io/name: shop}, nodeSelector: {karpenter.sh/nodepool: cells}}, finds: []}
  - {spec: {podLabels: {app.kubernetes.io/name: celld-operator}}, finds: ["error podLabels[app.kubernetes.io/name] reserved"]}
  - {spec: {podLabels: {celld.eric.dev/fleet-uid: other}}, finds: ["error podLabels[celld.eric.dev/fleet-uid] reserved"]}
  - {spec: {podLabels: {controller-revision-hash: a}}, finds: ["error podLabels[controller-revision-hash] reserved"]}
  - {spec: {nodeSelector: {kubernetes.io/hostname: a}}, finds: ["error nodeSelector[kubernetes.io/hostname] reserved"]}
  - {spec: {tolerations: [{key: node.kubernetes.io/unreachable}]}, finds: ["error tolerations[0].key reserved"]}
  - {spec: {tolerations: [{key: spot, operator: Exists, value: a}]}, finds: ["error tolerations[0].value value"]}
  - {spec: {priorityClassName: system-cluster-critical}, finds: [error priorityClassName reserved]}
  # Consent
  - {spec: {storage: *gcs}, finds: [error storage.provider metadataEgress]}
  - {spec: {storage: *gcs}, namespace: gke-shop, finds: []}
  - {spec: {previews: {<<: *pool, storage: {provider: GCS, bucket: pool}}}, finds: [error previews.storage.provider metadataEgress]}
  - {spec: {egress: [&metadata {to: {cidr: 169.254.169.254/32}, ports: *http}]}, finds: ["error egress[0].to.cidr metadataEgress"]}
  - {spec: {egress: [*metadata]}, namespace: open, finds: ["error egress[0].to.cidr metadataEgress"]}
  - {spec: {egress: [{to: {cidr: 10.0.0.0/8}, ports: *http}, *metadata]}, old: {egress: [*metadata]}, finds: ["warning egress[1].to.cidr metadataEgress"]}
  - {spec: {egress: [{<<: *metadata, ports: [{port: 81}]}]}, old: {egress: [*metadata]}, finds: ["error egress[0].to.cidr metadataEgress"]}
  - {spec: {egress: [{to: {cidr: "::ffff:169.254.169.254/128"}, ports: *http}]}, finds: ["error egress[0].to.cidr cidr"]}
  - {spec: {egress: [&everything {to: {cidr: 0.0.0.0/0}, ports: *http}]}, finds: ["error egress[0].to.cidr everyNetworkEgress"]}
  - {spec: {egress: [{to: {cidr: 128.0.0.0/1}, ports: *http}]}, finds: ["error egress[0].to.cidr everyNetworkEgress"]}
  - {spec: {egress: [{to: {cidr: "::/0"}, ports: *http}]}, finds: ["error egress[0].to.cidr everyNetworkEgress"]}
  - {spec: {previews: {<<: *pool, storage: {bucket: pool, region: us-east-1}, egress: [*everything]}}, finds: ["error previews.egress[0].to.cidr everyNetworkEgress"]}
  - {spec: {egress: [*everything]}, namespace: open, finds: []}
  - {spec: {telemetry: {collectorURL: "http://collector", egress: {cidr: 169.254.169.254/32}}}, finds: [error telemetry.egress.cidr metadataEgress]}
  - {spec: {export: {sink: Kafka, kafka: {brokers: ["k:80"], egress: {cidr: 169.254.0.0/16}}}}, finds: [error export.kafka.egress.cidr metadataEgress]}
  # Routes
  - {spec: {routing: {hostnames: [a], source: {cidrs: [10.0.0.1/16]}, gateway: {name: g}}}, finds: ["error routing.source.cidrs[0] hostBits"]}
  - {spec: {routing: {hostnames: [a], source: {cidrs: [10.0.0.0/16]}, timeoutSeconds: 9, ingress: {className: alb}}}, finds: [warning routing.timeoutSeconds ignoredTimeout]}
