# What the Go operator leaves in a cluster, written from its documented behaviour and not from our renderer.
# $NAME, $UID and $RESERVATION are filled in. A list inside a list is spliced into it.
parts:
  - &label {celld.eric.dev/fleet-uid: $UID}
  - &members {matchLabels: *label}
  - &metadata {name: $NAME, labels: *label}
  - &owner [{apiVersion: celld.eric.dev/v1alpha1, kind: CelldFleet, name: $NAME, uid: $UID, controller: true, blockOwnerDeletion: false}]
  - &keyless {celld.eric.dev/routing-annotation-keys: "null"}
  - &routing {name: $NAME-routing, labels: *label, ownerReferences: *owner, annotations: *keyless}
  - &source {namespace: edge, podLabels: {app: proxy}}
  - &plainObjects
    - {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: *metadata, spec: {maxUnavailable: 1, selector: *members}}
    - apiVersion: v1
      kind: Service
      metadata: *metadata
      spec: {type: ClusterIP, selector: *label, ports: [{name: application, port: 8080, targetPort: 8080}]}
    - apiVersion: v1
      kind: Service
      metadata: {name: $NAME-peers, labels: *label}
      spec:
        type: ClusterIP
        clusterIP: None
        publishNotReadyAddresses: true
        selector: *label
        ports: [{name: peer, port: 8081, targetPort: 8081, appProtocol: tcp}]
  - &egress
    - {to: [{podSelector: *members}], ports: [{protocol: TCP, port: 8081}]}
    - to: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kube-system}}, podSelector: {matchLabels: {k8s-app: kube-dns}}}]
      ports: [{protocol: TCP, port: 53}, {protocol: UDP, port: 53}]
    - ports: [{protocol: TCP, port: 443}]
    - {to: [{ipBlock: {cidr: 169.254.170.23/32}}], ports: [{protocol: TCP, port: 80}]}
  - &isolation
    podSelector: *members
    policyTypes: [Ingress, Egress]
    egress: *egress
    ingress:
      - from:
          - podSelector: *members
          - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: celld-system}}
            podSelector: {matchLabels: {app.kubernetes.io/name: celld-operator}}
        ports: [{protocol: TCP, port: 8081}]
      - {from: [{podSelector: {matchLabels: {celld.eric.dev/client-of: $NAME}}}], ports: [{protocol: TCP, port: 8080}]}
  - &policy {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: *metadata, spec: *isolation}
  - &routingPolicy
    <<: *policy
    metadata: *routing
    spec:
      podSelector: *members
      policyTypes: [Ingress]
      ingress:
        - from: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: edge}}, podSelector: {matchLabels: {app: proxy}}}]
          ports: [{protocol: TCP, port: 8080}]
  - &listeners
    - {name: CELLD_ADDR, value: "0.0.0.0:8080"}
    - {name: CELLD_INTERNAL_ADDR, value: "0.0.0.0:8081"}
    - {name: CELLD_WATCH, value: /work}
    - {name: CELLD_TTL_MS, value: "10000"}
    - {name: CELLD_SHUTDOWN_TOTAL_MS, value: "20000"}
    - {name: CELLD_TOKIO_THREADS, value: "2"}
  - &podIP {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
  - &store [{name: CELLD_BUCKET, value: "s3://fleets-$NAME"}, {name: AWS_REGION, value: us-east-1}]
  - &bucketEnv
    - *podIP
    - {name: CELLD_NODE, valueFrom: {fieldRef: {fieldPath: metadata.uid}}}
    - {name: CELLD_ADVERTISE, value: "$(POD_IP):8081"}
    - *store
    - {name: CELLD_DURABILITY, value: bucket}
    - *listeners
  - &persistentEnv
    - *podIP
    - {name: CELLD_NODE, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
    - {name: CELLD_ADVERTISE, value: "$(CELLD_NODE).$NAME-peers.fleets.svc:8081"}
    - *store
    - {name: CELLD_DURABILITY, value: fleet}
    - *listeners
  - &container
    name: celld
    image: registry.example.com/celld@sha256:aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
    imagePullPolicy: IfNotPresent
    ports: [{name: application, containerPort: 8080}, {name: peer, containerPort: 8081}]
    readinessProbe:
      {httpGet: {path: /.well-known/celld/health, port: 8080}, periodSeconds: 2, timeoutSeconds: 1, failureThreshold: 3, successThreshold: 1}
    securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
    resources: {requests: {cpu: 250m, memory: 512Mi}, limits: {memory: 1Gi}}
    volumeMounts: [{name: data, mountPath: /work}]
    env: *persistentEnv
  - &bucketContainer
    <<: *container
    resources: {requests: {cpu: 250m, memory: 512Mi, ephemeral-storage: 10Gi}, limits: {memory: 1Gi, ephemeral-storage: 10Gi}}
  - &scratch [{name: data, emptyDir: {sizeLimit: 10Gi}}]
  - &unspread
    serviceAccountName: celld
    automountServiceAccountToken: false
    terminationGracePeriodSeconds: 30
    securityContext: {runAsUser: 10001, runAsGroup: 10001, fsGroup: 10001, runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
    containers: [*container]
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
            - matchExpressions:
                - {key: topology.kubernetes.io/zone, operator: In, values: [us-east-1a, us-east-1b, us-east-1c]}
                - {key: kubernetes.io/os, operator: In, values: [linux]}
      podAntiAffinity:
        requiredDuringSchedulingIgnoredDuringExecution: [{labelSelector: *members, topologyKey: kubernetes.io/hostname}]
  - &pod
    <<: *unspread
    topologySpreadConstraints:
      - {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, labelSelector: *members, nodeAffinityPolicy: Honor,
         nodeTaintsPolicy: Honor, whenUnsatisfiable: DoNotSchedule, minDomains: 3}
  - &numbered
    replicas: 3
    selector: *members
    serviceName: $NAME-peers
    podManagementPolicy: Parallel
    updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: 0}}
    persistentVolumeClaimRetentionPolicy: {whenDeleted: Retain, whenScaled: Retain}
  - &withDisks
    <<: *numbered
    template: {metadata: {labels: *label}, spec: *pod}
    volumeClaimTemplates:
      - metadata: {name: data, labels: *label, annotations: {celld.eric.dev/storage-reservation: $RESERVATION}}
        spec: {accessModes: [ReadWriteOncePod], storageClassName: celld-disks, resources: {requests: {storage: 10Gi}}}
  - &statefulSet {apiVersion: apps/v1, kind: StatefulSet, metadata: *metadata, spec: *withDisks}
  - &persistent {profile: PersistentFleet, storage: {storageClassName: celld-disks}}
  - &persistentHashed '{"profile":"PersistentFleet","replicas":3,"serviceAccountName":"celld","storage":{"bucket":"fleets-$NAME","region":"us-east-1","storageClassName":"celld-disks","sizeGiB":10},$PLACEMENT}'
  - &sized {mode: ScaleOut, sampleIntervalSeconds: 5, scaleOutStabilizationSeconds: 10, scaleOutCooldownSeconds: 3000}

fleets:
  # Made by v0.0.2, and given telemetry later.
  web:
    hashed: '{"qualification":"Experimental","profile":"Bucket","replicas":3,"serviceAccountName":"celld","storage":{"bucket":"fleets-web","region":"us-east-1","sizeGiB":10},$PLACEMENT}'
    spec:
      capacity: *sized
      telemetry: {collectorURL: "http://otel.observe.svc:4318", egress: {namespace: observe, podLabels: {app: otel}}, sampler: always_on}
      routing:
        hostnames: [web.example.com]
        source: *source
        ingress: {className: edge, tlsSecretName: web-tls, annotations: {example.com/b: one, example.com/a: two}}
    objects:
      - *plainObjects
      - *routingPolicy
      - <<: *policy
        spec:
          <<: *isolation
          egress:
            - *egress
            - to: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: observe}}, podSelector: {matchLabels: {app: otel}}}]
              ports: [{protocol: TCP, port: 4318}]
      - apiVersion: networking.k8s.io/v1
        kind: Ingress
        metadata:
          <<: *routing
          annotations:
            {example.com/a: two, example.com/b: one, celld.eric.dev/routing-annotation-keys: '["example.com/a","example.com/b"]'}
        spec:
          ingressClassName: edge
          tls: [{hosts: [web.example.com], secretName: web-tls}]
          rules:
            - host: web.example.com
              http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 8080}}}}]}
      - apiVersion: apps/v1
        kind: Deployment
        metadata: *metadata
        spec:
          replicas: 3
          selector: *members
          strategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 1, maxSurge: 0}}
          template:
            metadata: {labels: *label}
            spec:
              <<: *pod
              volumes: *scratch
              containers:
                - <<: *bucketContainer
                  env:
                    - *bucketEnv
                    - {name: CELLD_OTEL, value: "http://otel.observe.svc:4318"}
                    - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
                    - {name: OTEL_RESOURCE_ATTRIBUTES, value: "k8s.namespace.name=fleets,k8s.pod.name=$(POD_NAME),celld.fleet.name=web"}
                    - {name: OTEL_TRACES_SAMPLER, value: always_on}

  # Made by v0.0.8, which hashed the export.
  queue:
    hashed: '{"bucketWorkload":"Ordered","profile":"Bucket","replicas":3,"serviceAccountName":"celld","storage":{"bucket":"fleets-queue","region":"us-east-1","sizeGiB":10},$PLACEMENT,"export":{"sink":"Bucket","classes":["Room"],"bucket":{"name":"changes","retentionDays":30}}}'
    annotations: {celld.eric.dev/istio-control-plane: istio-system}
    spec:
      bucketWorkload: Ordered
      mesh: {istio: {}}
      export: {classes: [Room], bucket: {name: changes, retentionDays: 30}}
      routing: {hostnames: [queue.example.com], source: *source, gateway: {name: edge, sectionName: https}}
    objects:
      - *plainObjects
      - *routingPolicy
      - <<: *policy
        spec:
          <<: *isolation
          egress:
            - *egress
            - to: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: istio-system}}, podSelector: {matchLabels: {app: istiod}}}]
              ports: [{protocol: TCP, port: 15012}]
      - apiVersion: gateway.networking.k8s.io/v1
        kind: HTTPRoute
        metadata: *routing
        spec:
          parentRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: edge, namespace: fleets, sectionName: https}]
          hostnames: [queue.example.com]
          rules:
            - matches: [{path: {type: PathPrefix, value: /}}]
              backendRefs: [{group: "", kind: Service, name: queue, port: 8080, weight: 1}]
      - apiVersion: security.istio.io/v1
        kind: AuthorizationPolicy
        metadata: {<<: *routing, name: queue-mesh}
        spec:
          selector: *members
          action: ALLOW
          rules:
            - from: [{source: {principals: ["*/ns/fleets/sa/celld", "*/ns/celld-system/sa/celld-operator"]}}]
              to: [{operation: {ports: ["8081"]}}]
            - to: [{operation: {ports: ["8080"]}}]
      - <<: *statefulSet
        spec:
          <<: *numbered
          template:
            metadata:
              labels: {<<: *label, sidecar.istio.io/inject: "true", celld.eric.dev/fleet: queue}
              annotations: {sidecar.istio.io/nativeSidecar: "true", traffic.sidecar.istio.io/excludeOutboundIPRanges: 169.254.170.23/32}
            spec:
              <<: *unspread
              schedulingGates: [{name: celld.eric.dev/bucket-zone}]
              volumes: *scratch
              containers:
                - <<: *bucketContainer
                  env:
                    - *bucketEnv
                    - {name: CELLD_EXPORT, value: "1"}
                    - {name: CELLD_EXPORT_CLASSES, value: Room}
                    - {name: CELLD_EXPORT_SINK, value: bucket}
                    - {name: CELLD_EXPORT_BUCKET, value: changes}
                    - {name: CELLD_EXPORT_RETENTION, value: 30d}

  shop:
    hashed: *persistentHashed
    spec:
      <<: *persistent
      capacity: *sized
      env: [{name: CELLD_LOG, value: "a&b"}]
      export:
        sink: Kafka
        kafka: {brokers: ["kafka.example.com:9093"], egress: {cidr: 10.1.0.0/16}, propertiesSecretKeyRef: {name: kafka, key: client.properties}}
    objects:
      - *plainObjects
      - <<: *policy
        spec: {<<: *isolation, egress: [*egress, {to: [{ipBlock: {cidr: 10.1.0.0/16}}], ports: [{protocol: TCP, port: 9093}]}]}
      - <<: *statefulSet
        spec:
          <<: *withDisks
          template:
            metadata: {labels: *label}
            spec:
              <<: *pod
              volumes: [{name: export-kafka, secret: {secretName: kafka, defaultMode: 288}}]
              containers:
                - <<: *container
                  volumeMounts: [{name: data, mountPath: /work}, {name: export-kafka, mountPath: /etc/celld/export, readOnly: true}]
                  env:
                    - *persistentEnv
                    - {name: CELLD_LOG, value: "a&b"}
                    - {name: CELLD_EXPORT, value: "1"}
                    - {name: CELLD_EXPORT_SINK, value: kafka}
                    - {name: CELLD_EXPORT_KAFKA_BROKERS, value: "kafka.example.com:9093"}
                    - {name: CELLD_EXPORT_KAFKA_PROPERTIES, value: /etc/celld/export/client.properties}

  # The test leaves these two in the middle of a disk replacement.
  committed: &bare {hashed: *persistentHashed, spec: *persistent, objects: [*plainObjects, *policy, *statefulSet]}
  undecided: *bare

  # Last served by v0.0.5. What its launcher's container looked like is not documented, and does not matter.
  launcher:
    <<: *bare
    objects:
      - *plainObjects
      - *policy
      - <<: *statefulSet
        spec:
          <<: *withDisks
          updateStrategy: {type: OnDelete}
          template:
            metadata: {labels: *label}
            spec:
              <<: *pod
              schedulingGates: [{name: celld.eric.dev/exclusive-volume}]
              initContainers: [{name: launcher, image: registry.example.com/launcher}]
              containers: [{<<: *container, command: [/launcher/run]}]
