# Generated from plugins/api by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: celldfleets.celld.eric.dev
spec:
  group: celld.eric.dev
  names:
    kind: CelldFleet
    listKind: CelldFleetList
    plural: celldfleets
    shortNames:
    - cf
    singular: celldfleet
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.readyReplicas
      name: Ready
      type: integer
    - jsonPath: .status.desiredReplicas
      name: Desired
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: All-Ready
      type: string
    - jsonPath: .spec.profile
      name: Profile
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A group of celld members that share one bucket and run one application.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            properties:
              name:
                type: string
            type: object
          spec:
            description: What the fleet should be.
            properties:
              bucketWorkload:
                default: Deployment
                description: >-
                  The workload of a Bucket fleet. Ordered is a StatefulSet, which always removes
                  its highest ordinal. Fixed at creation.
                enum:
                - Deployment
                - Ordered
                type: string
              capacity:
                description: Lets a policy recommend or choose the number of members.
                properties:
                  cpuHighMillicores:
                    default: 200
                    description: The CPU use at which a member is busy.
                    format: int32
                    maximum: 1000000
                    minimum: 1
                    type: integer
                  cpuLowMillicores:
                    default: 80
                    description: The CPU use under which a member is quiet.
                    format: int32
                    maximum: 1000000
                    minimum: 1
                    type: integer
                  maxAgeSeconds:
                    default: 45
                    description: The oldest usable sample, and the longest gap within a window.
                    format: int32
                    maximum: 600
                    minimum: 10
                    type: integer
                  maxReplicas:
                    default: 10
                    description: The policy's ceiling. A manual count may be higher.
                    format: int32
                    maximum: 100
                    minimum: 1
                    type: integer
                  maxWindowSeconds:
                    default: 60
                    description: The longest period over which Metrics Server may have averaged CPU.
                    format: int32
                    maximum: 300
                    minimum: 5
                    type: integer
                  memoryHighMiB:
                    default: 768
                    description: The memory use at which a member is busy.
                    format: int32
                    maximum: 1048576
                    minimum: 1
                    type: integer
                  memoryLowMiB:
                    default: 384
                    description: The memory use under which a member is quiet.
                    format: int32
                    maximum: 1048576
                    minimum: 1
                    type: integer
                  minReplicas:
                    default: 3
                    description: The policy's floor, at least azCount. A manual count may be lower.
                    format: int32
                    maximum: 100
                    minimum: 1
                    type: integer
                  minSamples:
                    default: 3
                    description: How many new observations a window needs.
                    format: int32
                    maximum: 100
                    minimum: 2
                    type: integer
                  minWindowSeconds:
                    default: 5
                    description: The shortest period over which Metrics Server may have averaged CPU.
                    format: int32
                    maximum: 60
                    minimum: 1
                    type: integer
                  mode:
                    default: Shadow
                    description: >-
                      Shadow only recommends. ScaleOut adds members. Automatic also recommends
                      removals, which are applied only where the operator is set to. External leaves replicas
                      to a writer of /scale, such as an autoscaler, and ignores the other fields.
                    enum:
                    - Shadow
                    - ScaleOut
                    - Automatic
                    - External
                    type: string
                  provisioningTimeoutSeconds:
                    default: 600
                    description: >-
                      How long a new member may take to become useful before it is reported as
                      ineffective.
                    format: int32
                    maximum: 86400
                    minimum: 60
                    type: integer
                  redistributionObservationSeconds:
                    default: 120
                    description: How long to watch an addition before judging whether load moved to it.
                    format: int32
                    maximum: 3600
                    minimum: 30
                    type: integer
                  sampleIntervalSeconds:
                    default: 15
                    description: The least time between two observations that count.
                    format: int32
                    maximum: 300
                    minimum: 5
                    type: integer
                  scaleInCooldownSeconds:
                    default: 900
                    description: The wait between any change of count and a removal.
                    format: int32
                    maximum: 86400
                    minimum: 60
                    type: integer
                  scaleInStabilizationSeconds:
                    default: 600
                    description: How long demand must stay low before a removal.
                    format: int32
                    maximum: 86400
                    minimum: 60
                    type: integer
                  scaleOutCooldownSeconds:
                    default: 300
                    description: The wait between any change of count and an addition.
                    format: int32
                    maximum: 86400
                    minimum: 30
                    type: integer
                  scaleOutStabilizationSeconds:
                    default: 30
                    description: How long demand must stay high before an addition.
                    format: int32
                    maximum: 3600
                    minimum: 10
                    type: integer
                  scaleOutStep:
                    default: 1
                    description: The most members that one decision adds.
                    format: int32
                    maximum: 10
                    minimum: 1
                    type: integer
                type: object
                x-kubernetes-validations:
                - fieldPath: .minReplicas
                  message: >-
                    minReplicas is above maxReplicas, which defaults to 10; lower the one or raise
                    the other
                  rule: self.minReplicas <= self.maxReplicas
                - message: >-
                    a low threshold reaches its high threshold; keep cpuLowMillicores under
                    cpuHighMillicores and memoryLowMiB under memoryHighMiB
                  rule: >-
                    self.cpuLowMillicores < self.cpuHighMillicores && self.memoryLowMiB <
                    self.memoryHighMiB
                - message: >-
                    no sample could count; keep minWindowSeconds within maxWindowSeconds and
                    sampleIntervalSeconds within maxAgeSeconds
                  rule: >-
                    self.minWindowSeconds <= self.maxWindowSeconds && self.sampleIntervalSeconds <=
                    self.maxAgeSeconds
              env:
                description: >-
                  More celld variables. A change restarts the members one by one; a change inside
                  a Secret does not.
                items:
                  description: One celld variable.
                  properties:
                    name:
                      description: The variable's name. Those that the operator sets are refused.
                      maxLength: 128
                      pattern: ^CELLD_[A-Z][A-Z0-9_]*$
                      type: string
                    secretKeyRef:
                      description: Reads the value from a Secret in the fleet's namespace.
                      properties:
                        key:
                          description: The key within it.
                          maxLength: 253
                          minLength: 1
                          pattern: ^[-._a-zA-Z0-9]+$
                          type: string
                        name:
                          description: The Secret.
                          maxLength: 253
                          minLength: 1
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          type: string
                      required:
                      - name
                      - key
                      type: object
                    value:
                      description: The value, which may be empty. Keep credentials in a Secret instead.
                      maxLength: 4096
                      type: string
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: the variable needs one source; set either value or secretKeyRef
                    rule: has(self.value) != has(self.secretKeyRef)
                  - fieldPath: .name
                    message: >-
                      the operator reserves this variable; remove it, and use execution, lifecycle,
                      telemetry or export where they cover it
                    rule: "!(self.name in ['CELLD_NODE', 'CELLD_ADVERTISE', 'CELLD_BUCKET', 'CELLD_DURABILITY', 'CELLD_ADDR', 'CELLD_INTERNAL_ADDR', 'CELLD_WATCH', 'CELLD_TTL_MS', 'CELLD_SHUTDOWN_TOTAL_MS', 'CELLD_TOKIO_THREADS', 'CELLD_MAX_RESIDENT_CELLS', 'CELLD_IDLE_EVICT_S']) && !self.name.startsWith('CELLD_REEXEC_') && !self.name.startsWith('CELLD_UNSAFE_') && !self.name.startsWith('CELLD_TEST_') && !self.name.startsWith('CELLD_STRICT_') && !self.name.startsWith('CELLD_OTEL') && !self.name.startsWith('CELLD_EXPORT')"
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              execution:
                description: >-
                  CPU, memory and cell limits of each member. A change restarts the members one
                  by one.
                properties:
                  cpuLimit:
                    description: CPU limit. When unset, there is none.
                    pattern: ^[0-9]+(\.[0-9]+)?m?$
                    type: string
                  cpuRequest:
                    description: CPU request. When unset, 250m, or 25m for a preview.
                    pattern: ^[0-9]+(\.[0-9]+)?m?$
                    type: string
                  idleEvictSeconds:
                    description: >-
                      How long a cell may be idle before it hibernates. When unset, only pressure
                      evicts cells; a preview waits 30.
                    format: int32
                    maximum: 86400
                    minimum: 1
                    type: integer
                  maxResidentCells:
                    description: >-
                      The most cells that one member holds in memory. When unset, celld decides; a
                      preview holds 8.
                    format: int32
                    maximum: 1000000
                    minimum: 1
                    type: integer
                  memoryLimit:
                    description: Memory limit. When unset, 1Gi, or 256Mi for a preview.
                    pattern: ^[0-9]+(\.[0-9]+)?(Ki|Mi|Gi|Ti|K|M|G|T)?$
                    type: string
                  memoryRequest:
                    description: Memory request. When unset, 512Mi, or 64Mi for a preview.
                    pattern: ^[0-9]+(\.[0-9]+)?(Ki|Mi|Gi|Ti|K|M|G|T)?$
                    type: string
                type: object
                x-kubernetes-validations:
                - fieldPath: .cpuLimit
                  message: cpuLimit is below cpuRequest; raise the limit or lower the request
                  rule: "!has(self.cpuLimit) || !has(self.cpuRequest) || quantity(self.cpuLimit).compareTo(quantity(self.cpuRequest)) >= 0"
                - fieldPath: .memoryLimit
                  message: memoryLimit is below memoryRequest; raise the limit or lower the request
                  rule: "!has(self.memoryLimit) || !has(self.memoryRequest) || quantity(self.memoryLimit).compareTo(quantity(self.memoryRequest)) >= 0"
              export:
                description: >-
                  Streams the cells' SQLite changes to a bucket or to Kafka, from each cell's
                  next activation. A change restarts the members one by one.
                properties:
                  bucket:
                    description: Settings of the Bucket sink.
                    properties:
                      flushBytes:
                        description: >-
                          The size at which a file is written without waiting. When unset, celld uses 8
                          MiB.
                        format: int64
                        minimum: 1
                        type: integer
                      flushMilliseconds:
                        description: The longest wait between two files. When unset, celld uses 10 seconds.
                        format: int64
                        minimum: 1
                        type: integer
                      name:
                        description: >-
                          Another bucket, reached with the fleet's own endpoint and credentials. When
                          unset, the fleet's bucket.
                        maxLength: 63
                        minLength: 3
                        pattern: ^[a-z0-9][a-z0-9-]*[a-z0-9]$
                        type: string
                      retentionDays:
                        description: The age at which members delete exported files. When unset, they delete none.
                        format: int32
                        maximum: 36500
                        minimum: 1
                        type: integer
                    type: object
                  classes:
                    description: "The Durable Object classes to export. When empty: all application classes, D1 and KV. Queues, Workflows and cron cells cannot be exported."
                    items:
                      maxLength: 128
                      minLength: 1
                      pattern: ^[^,\s]+$
                      type: string
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: set
                  excludeTables:
                    description: Tables to leave out, each as Class.table.
                    items:
                      maxLength: 256
                      pattern: ^[^,.\s]+\.[^,\s]+$
                      type: string
                    maxItems: 128
                    type: array
                    x-kubernetes-list-type: set
                  kafka:
                    description: Settings of the Kafka sink, which requires them.
                    properties:
                      auth:
                        description: >-
                          AwsMskIam signs in to Amazon MSK as the ServiceAccount's role, and needs celld
                          v0.6.2-ewhauser.5 or later. When unset, None.
                        enum:
                        - None
                        - AwsMskIam
                        type: string
                      brokers:
                        description: Bootstrap servers, each as host:port.
                        items:
                          maxLength: 261
                          pattern: ^[^,\s]+:[0-9]{1,5}$
                          type: string
                        maxItems: 16
                        minItems: 1
                        type: array
                        x-kubernetes-list-type: set
                      egress:
                        description: Where the brokers are, for the NetworkPolicy. A cidr may be a whole network.
                        properties:
                          cidr:
                            description: An address with its prefix length, such as 10.0.0.5/32.
                            type: string
                          namespace:
                            description: The namespace of those Pods. When unset, the fleet's own.
                            type: string
                          podLabels:
                            additionalProperties:
                              type: string
                            description: The labels of the destination's Pods.
                            minProperties: 1
                            type: object
                        type: object
                        x-kubernetes-validations:
                        - message: the rule needs one destination; set either cidr or podLabels
                          rule: has(self.cidr) != has(self.podLabels)
                      propertiesSecretKeyRef:
                        description: >-
                          A Secret key with librdkafka properties. The whole Secret is mounted at
                          /etc/celld/export, so a property can name another of its keys as a file.
                        properties:
                          key:
                            description: The key within it.
                            maxLength: 253
                            minLength: 1
                            pattern: ^[-._a-zA-Z0-9]+$
                            type: string
                          name:
                            description: The Secret.
                            maxLength: 253
                            minLength: 1
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                        required:
                        - name
                        - key
                        type: object
                      retryMilliseconds:
                        description: >-
                          How long a record is retried before it is dropped. When unset, celld uses 30
                          seconds.
                        format: int64
                        minimum: 1
                        type: integer
                      topic:
                        description: A topic that already exists. When unset, celld uses celld-changes.
                        maxLength: 249
                        pattern: ^[a-zA-Z0-9._-]+$
                        type: string
                    required:
                    - brokers
                    - egress
                    type: object
                  maxRecordBytes:
                    description: The size at which a record is split. When unset, celld uses 1 MiB.
                    format: int64
                    minimum: 1
                    type: integer
                  maxTransactionBytes:
                    description: >-
                      A transaction larger than this is exported in bulk. When unset, celld uses 4
                      MiB.
                    format: int64
                    minimum: 1
                    type: integer
                  queueBytes:
                    description: >-
                      Memory for changes that wait to be sent, which the memory limit must cover.
                      When unset, celld uses 256 MiB.
                    format: int64
                    minimum: 1
                    type: integer
                  sink:
                    default: Bucket
                    description: >-
                      Bucket writes Parquet files. Kafka produces to a topic, and needs a celld built
                      with Kafka support.
                    enum:
                    - Bucket
                    - Kafka
                    type: string
                type: object
                x-kubernetes-validations:
                - fieldPath: .sink
                  message: >-
                    the settings do not fit the sink; give sink Kafka a kafka block and no bucket
                    block, and sink Bucket no kafka block
                  rule: "self.sink == 'Kafka' ? has(self.kafka) && !has(self.bucket) : !has(self.kafka)"
                - fieldPath: .maxRecordBytes
                  message: one record could overflow the queue; keep maxRecordBytes within queueBytes
                  rule: "!has(self.maxRecordBytes) || !has(self.queueBytes) || self.maxRecordBytes <= self.queueBytes"
              lifecycle:
                description: How long a member may take to stop. A change restarts the members one by one.
                properties:
                  shutdownSeconds:
                    description: The time that celld has to hand over its cells and exit. When unset, 20.
                    format: int32
                    maximum: 3600
                    minimum: 1
                    type: integer
                  terminationGraceSeconds:
                    description: The Pod's grace period, at least 5 more than shutdownSeconds. When unset, 30.
                    format: int32
                    maximum: 3605
                    minimum: 6
                    type: integer
                type: object
                x-kubernetes-validations:
                - fieldPath: .terminationGraceSeconds
                  message: >-
                    the grace period could cut the shutdown short; make it at least shutdownSeconds
                    plus 5
                  rule: "!has(self.shutdownSeconds) || !has(self.terminationGraceSeconds) || self.shutdownSeconds + 5 <= self.terminationGraceSeconds"
                - fieldPath: .terminationGraceSeconds
                  message: >-
                    the default grace period of 30 covers a shutdown of 25 at most; set
                    terminationGraceSeconds to shutdownSeconds plus 5 or more
                  rule: "!has(self.shutdownSeconds) || has(self.terminationGraceSeconds) || self.shutdownSeconds + 5 <= 30"
                - fieldPath: .terminationGraceSeconds
                  message: >-
                    the default shutdown of 20 needs a grace period of 25; raise
                    terminationGraceSeconds, or set a lower shutdownSeconds
                  rule: >-
                    has(self.shutdownSeconds) || !has(self.terminationGraceSeconds) ||
                    self.terminationGraceSeconds >= 25
              maintenance:
                description: Pauses the operator's work on this fleet, or asks for a restart.
                properties:
                  allowCoordinatedDowntime:
                    description: Deprecated. It has no effect.
                    type: boolean
                  paused:
                    description: >-
                      Stops the operator from changing the workload. A rollout that has begun still
                      finishes.
                    type: boolean
                  restartToken:
                    description: Any new value restarts the members one by one. So does clearing it.
                    maxLength: 128
                    type: string
                type: object
              mesh:
                description: >-
                  Puts the members in a service mesh. Adding or removing it restarts the members
                  one by one.
                properties:
                  istio:
                    description: Runs each member with an Istio sidecar.
                    properties:
                      applicationAccess:
                        description: "Who may call port 8080: anyone in the mesh (AllowAll, also when unset), or only those whom your own AuthorizationPolicies admit (Policies)."
                        enum:
                        - AllowAll
                        - Policies
                        type: string
                      controlPlaneNamespace:
                        description: The namespace of istiod. When unset, istio-system.
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        type: string
                    type: object
                required:
                - istio
                type: object
              placement:
                description: The zones that members may run in. Fixed at creation.
                properties:
                  azCount:
                    description: The number of entries in zones.
                    format: int32
                    maximum: 6
                    minimum: 1
                    type: integer
                  mode:
                    default: Strict
                    description: >-
                      Strict demands balanced zones and one member to a host. Relaxed only prefers
                      them. Both stay within zones.
                    enum:
                    - Strict
                    - Relaxed
                    type: string
                  zones:
                    description: The allowed zones, all in storage.region.
                    items:
                      maxLength: 33
                      minLength: 1
                      type: string
                    maxItems: 6
                    minItems: 1
                    type: array
                    x-kubernetes-list-type: set
                required:
                - zones
                - azCount
                type: object
              podAnnotations:
                additionalProperties:
                  maxLength: 4096
                  type: string
                description: Annotations for the members' Pods. A change restarts the members one by one.
                maxProperties: 32
                type: object
                x-kubernetes-validations:
                - message: >-
                    a key is not a valid annotation name; write name or domain/name, with at most
                    63 characters in the name
                  rule: >-
                    self.all(k,
                    k.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$') &&
                    !k.matches('^[^/]{254}'))
                - message: >-
                    a key belongs to the operator; remove sidecar.istio.io/nativeSidecar,
                    traffic.sidecar.istio.io/excludeOutboundIPRanges and keys under celld.eric.dev/
                  rule: >-
                    self.all(k, !k.startsWith('celld.eric.dev/') && k !=
                    'sidecar.istio.io/nativeSidecar' && k != 'traffic.sidecar.istio.io/excludeOutboundIPRanges')
                - message: a value is too long; keep each within 4096 bytes
                  rule: self.all(k, size(bytes(self[k])) <= 4096)
              previews:
                description: Makes this fleet the parent of a pool of previews. Frozen once set.
                properties:
                  execution:
                    description: The size of each preview.
                    properties:
                      cpuLimit:
                        description: CPU limit. When unset, there is none.
                        pattern: ^[0-9]+(\.[0-9]+)?m?$
                        type: string
                      cpuRequest:
                        description: CPU request. When unset, 250m, or 25m for a preview.
                        pattern: ^[0-9]+(\.[0-9]+)?m?$
                        type: string
                      idleEvictSeconds:
                        description: >-
                          How long a cell may be idle before it hibernates. When unset, only pressure
                          evicts cells; a preview waits 30.
                        format: int32
                        maximum: 86400
                        minimum: 1
                        type: integer
                      maxResidentCells:
                        description: >-
                          The most cells that one member holds in memory. When unset, celld decides; a
                          preview holds 8.
                        format: int32
                        maximum: 1000000
                        minimum: 1
                        type: integer
                      memoryLimit:
                        description: Memory limit. When unset, 1Gi, or 256Mi for a preview.
                        pattern: ^[0-9]+(\.[0-9]+)?(Ki|Mi|Gi|Ti|K|M|G|T)?$
                        type: string
                      memoryRequest:
                        description: Memory request. When unset, 512Mi, or 64Mi for a preview.
                        pattern: ^[0-9]+(\.[0-9]+)?(Ki|Mi|Gi|Ti|K|M|G|T)?$
                        type: string
                    type: object
                    x-kubernetes-validations:
                    - fieldPath: .cpuLimit
                      message: cpuLimit is below cpuRequest; raise the limit or lower the request
                      rule: "!has(self.cpuLimit) || !has(self.cpuRequest) || quantity(self.cpuLimit).compareTo(quantity(self.cpuRequest)) >= 0"
                    - fieldPath: .memoryLimit
                      message: memoryLimit is below memoryRequest; raise the limit or lower the request
                      rule: "!has(self.memoryLimit) || !has(self.memoryRequest) || quantity(self.memoryLimit).compareTo(quantity(self.memoryRequest)) >= 0"
                  routing:
                    description: How previews get their URLs.
                    properties:
                      baseDomain:
                        description: A domain whose wildcard record points at the gateway or ingress controller.
                        maxLength: 218
                        minLength: 1
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                      gateway:
                        description: Routes through an HTTPRoute.
                        properties:
                          name:
                            description: A Gateway that already exists.
                            maxLength: 253
                            minLength: 1
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            type: string
                          namespace:
                            description: Its namespace. When unset, the fleet's own.
                            maxLength: 63
                            minLength: 1
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                            type: string
                          sectionName:
                            description: One of its listeners. When unset, all that fit.
                            maxLength: 253
                            minLength: 1
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            type: string
                        required:
                        - name
                        type: object
                      ingress:
                        description: Routes through an Ingress.
                        properties:
                          annotations:
                            additionalProperties:
                              maxLength: 4096
                              type: string
                            description: >-
                              Annotations for the ingress controller. Whoever may set them has power over
                              that controller.
                            maxProperties: 16
                            type: object
                            x-kubernetes-validations:
                            - message: a key belongs to the operator; remove keys under celld.eric.dev/
                              rule: self.all(k, !k.startsWith('celld.eric.dev/'))
                            - message: kubernetes.io/ingress.class competes with className; remove the annotation
                              rule: "!('kubernetes.io/ingress.class' in self)"
                            - message: a value is too long; keep each within 4096 bytes
                              rule: self.all(k, size(bytes(self[k])) <= 4096)
                          className:
                            description: An IngressClass that is installed.
                            maxLength: 253
                            minLength: 1
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            type: string
                          tlsSecretName:
                            description: A TLS Secret in the fleet's namespace that is valid for every host name.
                            maxLength: 253
                            minLength: 1
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            type: string
                        required:
                        - className
                        type: object
                      scheme:
                        default: https
                        description: >-
                          The scheme of the URLs. https needs a TLS listener on the Gateway, or a
                          wildcard certificate for the Ingress.
                        enum:
                        - http
                        - https
                        type: string
                      source:
                        description: The proxy Pods that send the requests.
                        properties:
                          namespace:
                            description: Their namespace.
                            maxLength: 63
                            minLength: 1
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                            type: string
                          podLabels:
                            additionalProperties:
                              type: string
                            description: Their labels.
                            maxProperties: 16
                            minProperties: 1
                            type: object
                        required:
                        - namespace
                        - podLabels
                        type: object
                    required:
                    - baseDomain
                    - source
                    type: object
                    x-kubernetes-validations:
                    - message: a route needs one kind; set either gateway or ingress
                      rule: has(self.gateway) != has(self.ingress)
                    - fieldPath: .ingress.tlsSecretName
                      message: an https Ingress has no certificate; set tlsSecretName, or use scheme http
                      rule: self.scheme != 'https' || !has(self.ingress) || has(self.ingress.tlsSecretName)
                  runtimeImage:
                    description: The celld image, pinned by digest.
                    pattern: >-
                      ^([a-z0-9]+([.-][a-z0-9]+)*|localhost)(:[0-9]{1,5})?(/[a-z0-9]+(([._]|__|-+)[a-z0-9]+)*)+@sha256:[a-f0-9]{64}$
                    type: string
                  scratch:
                    description: >-
                      Temporary disk space of each preview. When unset, a request of 64Mi and a limit
                      of 512Mi.
                    properties:
                      limit:
                        description: The space above which the member is evicted.
                        maxLength: 32
                        pattern: ^[0-9]+(\.[0-9]+)?(Ki|Mi|Gi|Ti|K|M|G|T)?$
                        type: string
                      request:
                        description: The space that the scheduler sets aside.
                        maxLength: 32
                        pattern: ^[0-9]+(\.[0-9]+)?(Ki|Mi|Gi|Ti|K|M|G|T)?$
                        type: string
                    required:
                    - request
                    - limit
                    type: object
                    x-kubernetes-validations:
                    - fieldPath: .limit
                      message: the limit is below the request; raise the limit or lower the request
                      rule: quantity(self.limit).compareTo(quantity(self.request)) >= 0
                    - fieldPath: .request
                      message: the request is zero; ask for some space, such as 64Mi
                      rule: quantity(self.request).compareTo(quantity('0')) > 0
                  seeding:
                    description: Lets previews start with cells copied from other fleets.
                    properties:
                      executor:
                        description: The name of a trusted executor, which you install and give credentials.
                        maxLength: 63
                        minLength: 1
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        type: string
                      sources:
                        description: The fleets that previews may copy from.
                        items:
                          description: A fleet that previews may copy from.
                          properties:
                            fleetRef:
                              description: The fleet.
                              properties:
                                name:
                                  description: Its name.
                                  maxLength: 40
                                  minLength: 1
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                  type: string
                                namespace:
                                  description: Its namespace.
                                  maxLength: 63
                                  minLength: 1
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                  type: string
                                uid:
                                  description: Its UID, so that a new fleet of that name is not exposed.
                                  maxLength: 64
                                  minLength: 1
                                  type: string
                              required:
                              - namespace
                              - name
                              - uid
                              type: object
                            name:
                              description: The name by which a preview asks for it.
                              maxLength: 63
                              minLength: 1
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                              type: string
                          required:
                          - name
                          - fleetRef
                          type: object
                        maxItems: 32
                        minItems: 1
                        type: array
                        x-kubernetes-list-map-keys:
                        - name
                        x-kubernetes-list-type: map
                    required:
                    - executor
                    - sources
                    type: object
                  serviceAccountName:
                    description: A ServiceAccount in this namespace that can use the pool's bucket.
                    maxLength: 253
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                  storage:
                    description: The bucket that the previews share, each under its own prefix.
                    properties:
                      bucket:
                        description: A bucket that already exists and serves this pool alone.
                        maxLength: 63
                        minLength: 3
                        pattern: ^[a-z0-9][a-z0-9-]*[a-z0-9]$
                        type: string
                      endpoint:
                        description: An S3-compatible store in place of AWS.
                        properties:
                          credentialsSecretName:
                            description: >-
                              A Secret in the same namespace with the keys accessKeyId and secretAccessKey.
                              The operator never reads it.
                            maxLength: 253
                            minLength: 1
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                          egress:
                            description: Where the store is, for the NetworkPolicy. A cidr must be a single address.
                            properties:
                              cidr:
                                description: An address with its prefix length, such as 10.0.0.5/32.
                                type: string
                              namespace:
                                description: The namespace of those Pods. When unset, the fleet's own.
                                type: string
                              podLabels:
                                additionalProperties:
                                  type: string
                                description: The labels of the destination's Pods.
                                minProperties: 1
                                type: object
                            type: object
                            x-kubernetes-validations:
                            - message: the rule needs one destination; set either cidr or podLabels
                              rule: has(self.cidr) != has(self.podLabels)
                          url:
                            description: The store's origin. With http, traffic is not encrypted.
                            maxLength: 512
                            pattern: ^https?://[^/?#@]+/?$
                            type: string
                        required:
                        - url
                        - credentialsSecretName
                        - egress
                        type: object
                      region:
                        description: Its AWS region.
                        maxLength: 32
                        pattern: ^[a-z]{2}(-[a-z]+)+-[0-9]+$
                        type: string
                    required:
                    - bucket
                    - region
                    type: object
                  zone:
                    description: The zone in which each preview runs its one member.
                    maxLength: 33
                    minLength: 1
                    type: string
                required:
                - runtimeImage
                - serviceAccountName
                - storage
                - zone
                - routing
                type: object
                x-kubernetes-validations:
                - fieldPath: .zone
                  message: >-
                    the zone is outside storage.region; write it as the region and one letter, such
                    as us-east-1a
                  rule: >-
                    self.zone.startsWith(self.storage.region) && size(self.zone) ==
                    size(self.storage.region) + 1 && self.zone.matches('.*[a-z]$')
              profile:
                description: "Where a member keeps its working data: Bucket on temporary disk, PersistentFleet on a volume that it keeps across restarts. Fixed at creation."
                enum:
                - Bucket
                - PersistentFleet
                type: string
              replicas:
                default: 3
                description: >-
                  How many members to run, at least one for each zone. The operator never edits
                  this field.
                format: int32
                maximum: 100
                minimum: 1
                type: integer
              routing:
                description: Publishes the application under host names. A change restarts nothing.
                properties:
                  gateway:
                    description: Routes through an HTTPRoute. The Gateway's listener holds the certificate.
                    properties:
                      name:
                        description: A Gateway that already exists.
                        maxLength: 253
                        minLength: 1
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                      namespace:
                        description: Its namespace. When unset, the fleet's own.
                        maxLength: 63
                        minLength: 1
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        type: string
                      sectionName:
                        description: One of its listeners. When unset, all that fit.
                        maxLength: 253
                        minLength: 1
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                    required:
                    - name
                    type: object
                  hostnames:
                    description: The host names that lead to the fleet.
                    items:
                      maxLength: 253
                      minLength: 1
                      pattern: ^(\*\.)?[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      type: string
                    maxItems: 16
                    minItems: 1
                    type: array
                    x-kubernetes-list-type: set
                  ingress:
                    description: Routes through an Ingress.
                    properties:
                      annotations:
                        additionalProperties:
                          maxLength: 4096
                          type: string
                        description: >-
                          Annotations for the ingress controller. Whoever may set them has power over
                          that controller.
                        maxProperties: 16
                        type: object
                        x-kubernetes-validations:
                        - message: a key belongs to the operator; remove keys under celld.eric.dev/
                          rule: self.all(k, !k.startsWith('celld.eric.dev/'))
                        - message: kubernetes.io/ingress.class competes with className; remove the annotation
                          rule: "!('kubernetes.io/ingress.class' in self)"
                        - message: a value is too long; keep each within 4096 bytes
                          rule: self.all(k, size(bytes(self[k])) <= 4096)
                      className:
                        description: An IngressClass that is installed.
                        maxLength: 253
                        minLength: 1
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                      tlsSecretName:
                        description: A TLS Secret in the fleet's namespace that is valid for every host name.
                        maxLength: 253
                        minLength: 1
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                    required:
                    - className
                    type: object
                  source:
                    description: >-
                      The proxy Pods that send the requests, which are not always the controller's
                      Pods.
                    properties:
                      namespace:
                        description: Their namespace.
                        maxLength: 63
                        minLength: 1
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        type: string
                      podLabels:
                        additionalProperties:
                          type: string
                        description: Their labels.
                        maxProperties: 16
                        minProperties: 1
                        type: object
                    required:
                    - namespace
                    - podLabels
                    type: object
                required:
                - hostnames
                - source
                type: object
                x-kubernetes-validations:
                - message: a route needs one kind; set either gateway or ingress
                  rule: has(self.gateway) != has(self.ingress)
              runtimeImage:
                description: >-
                  The celld image, pinned by digest. There is no default, and no member starts
                  without it.
                pattern: >-
                  ^([a-z0-9]+([.-][a-z0-9]+)*|localhost)(:[0-9]{1,5})?(/[a-z0-9]+(([._]|__|-+)[a-z0-9]+)*)+@sha256:[a-f0-9]{64}$
                type: string
              serviceAccountName:
                description: >-
                  A ServiceAccount in the fleet's namespace that can use the bucket. Fixed at
                  creation.
                maxLength: 253
                minLength: 1
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
              storage:
                description: The bucket and the members' disks. Fixed at creation.
                properties:
                  bucket:
                    description: The S3 bucket. It is reserved for good, to this fleet or to its preview pool.
                    maxLength: 63
                    minLength: 3
                    pattern: ^[a-z0-9][a-z0-9-]*[a-z0-9]$
                    type: string
                  endpoint:
                    description: "For a preview: an S3-compatible store in place of AWS."
                    properties:
                      credentialsSecretName:
                        description: >-
                          A Secret in the same namespace with the keys accessKeyId and secretAccessKey.
                          The operator never reads it.
                        maxLength: 253
                        minLength: 1
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                      egress:
                        description: Where the store is, for the NetworkPolicy. A cidr must be a single address.
                        properties:
                          cidr:
                            description: An address with its prefix length, such as 10.0.0.5/32.
                            type: string
                          namespace:
                            description: The namespace of those Pods. When unset, the fleet's own.
                            type: string
                          podLabels:
                            additionalProperties:
                              type: string
                            description: The labels of the destination's Pods.
                            minProperties: 1
                            type: object
                        type: object
                        x-kubernetes-validations:
                        - message: the rule needs one destination; set either cidr or podLabels
                          rule: has(self.cidr) != has(self.podLabels)
                      url:
                        description: The store's origin. With http, traffic is not encrypted.
                        maxLength: 512
                        pattern: ^https?://[^/?#@]+/?$
                        type: string
                    required:
                    - url
                    - credentialsSecretName
                    - egress
                    type: object
                  initialization:
                    description: "For a preview: the data to import before the first member starts."
                    properties:
                      deadline:
                        description: The time by which the executor must have stopped.
                        format: date-time
                        type: string
                      executor:
                        description: The executor that may carry it out.
                        maxLength: 63
                        minLength: 1
                        type: string
                      selection:
                        description: >-
                          The cells to copy. Each copy is consistent in itself; the set is not from one
                          instant.
                        properties:
                          alarms:
                            default: Clear
                            description: Clear drops the cells' alarms. Preserve lets them fire in the preview.
                            enum:
                            - Clear
                            - Preserve
                            type: string
                          objects:
                            description: The cells.
                            items:
                              description: One cell.
                              properties:
                                class:
                                  description: Its Durable Object class.
                                  maxLength: 128
                                  minLength: 1
                                  pattern: ^[A-Za-z0-9_$.-]+$
                                  type: string
                                id:
                                  description: Its ID, not the name from which the ID was made.
                                  maxLength: 256
                                  minLength: 1
                                  pattern: ^[A-Za-z0-9_$.-]+$
                                  type: string
                              required:
                              - class
                              - id
                              type: object
                            maxItems: 100
                            minItems: 1
                            type: array
                            x-kubernetes-list-map-keys:
                            - class
                            - id
                            x-kubernetes-list-type: map
                          source:
                            description: The name of an entry in the pool's seeding.sources.
                            maxLength: 63
                            minLength: 1
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                            type: string
                        required:
                        - source
                        - objects
                        type: object
                      sourceFleet:
                        description: The fleet to copy from.
                        properties:
                          name:
                            description: Its name.
                            maxLength: 40
                            minLength: 1
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                            type: string
                          namespace:
                            description: Its namespace.
                            maxLength: 63
                            minLength: 1
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                            type: string
                          uid:
                            description: Its UID, so that a new fleet of that name is not exposed.
                            maxLength: 64
                            minLength: 1
                            type: string
                        required:
                        - namespace
                        - name
                        - uid
                        type: object
                      target:
                        description: The preview to copy into.
                        properties:
                          fleetName:
                            description: The name of the preview's own fleet.
                            maxLength: 40
                            minLength: 1
                            type: string
                          previewFleetRef:
                            description: The parent fleet.
                            properties:
                              name:
                                description: Its name, in the same namespace.
                                maxLength: 253
                                minLength: 1
                                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                type: string
                              uid:
                                description: Its UID, so that a new fleet of that name inherits nothing.
                                maxLength: 64
                                minLength: 1
                                type: string
                            required:
                            - name
                            - uid
                            type: object
                          previewName:
                            description: The preview's name.
                            maxLength: 253
                            minLength: 1
                            type: string
                          previewUID:
                            description: The preview's UID.
                            maxLength: 64
                            minLength: 1
                            type: string
                          storageURL:
                            description: The bucket and prefix that receive the copies.
                            maxLength: 133
                            pattern: ^s3://[a-z0-9-]+/[a-z0-9-]+$
                            type: string
                        required:
                        - previewName
                        - previewUID
                        - fleetName
                        - previewFleetRef
                        - storageURL
                        type: object
                    required:
                    - executor
                    - sourceFleet
                    - target
                    - selection
                    - deadline
                    type: object
                  prefix:
                    description: "For a preview: its one path segment within the pool's bucket."
                    maxLength: 63
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                  previewFleetRef:
                    description: "For a preview: the fleet whose pool holds the bucket."
                    properties:
                      name:
                        description: Its name, in the same namespace.
                        maxLength: 253
                        minLength: 1
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                      uid:
                        description: Its UID, so that a new fleet of that name inherits nothing.
                        maxLength: 64
                        minLength: 1
                        type: string
                    required:
                    - name
                    - uid
                    type: object
                  region:
                    description: The AWS region of the bucket and of the zones.
                    maxLength: 32
                    pattern: ^[a-z]{2}(-[a-z]+)+-[0-9]+$
                    type: string
                  scratch:
                    description: "For Bucket only: temporary space as a request and a limit, in place of sizeGiB."
                    properties:
                      limit:
                        description: The space above which the member is evicted.
                        maxLength: 32
                        pattern: ^[0-9]+(\.[0-9]+)?(Ki|Mi|Gi|Ti|K|M|G|T)?$
                        type: string
                      request:
                        description: The space that the scheduler sets aside.
                        maxLength: 32
                        pattern: ^[0-9]+(\.[0-9]+)?(Ki|Mi|Gi|Ti|K|M|G|T)?$
                        type: string
                    required:
                    - request
                    - limit
                    type: object
                    x-kubernetes-validations:
                    - fieldPath: .limit
                      message: the limit is below the request; raise the limit or lower the request
                      rule: quantity(self.limit).compareTo(quantity(self.request)) >= 0
                    - fieldPath: .request
                      message: the request is zero; ask for some space, such as 64Mi
                      rule: quantity(self.request).compareTo(quantity('0')) > 0
                  sizeGiB:
                    default: 10
                    description: "Each member's disk in GiB: a volume for PersistentFleet, temporary space for Bucket."
                    format: int32
                    maximum: 16384
                    minimum: 1
                    type: integer
                  storageClassName:
                    description: "For PersistentFleet only: a CSI StorageClass with volumeBindingMode WaitForFirstConsumer. Give it reclaimPolicy Retain, so that a volume outlives a deleted claim. Claims are kept across restarts and scale-in. Deleting the fleet deletes them only if the bucket is known to have every write."
                    maxLength: 253
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                required:
                - bucket
                - region
                type: object
                x-kubernetes-validations:
                - fieldPath: .prefix
                  message: >-
                    a prefix exists only inside a preview pool; set both prefix and
                    previewFleetRef, or neither
                  rule: has(self.prefix) == has(self.previewFleetRef)
                - fieldPath: .initialization
                  message: >-
                    only a fleet in a preview pool can be seeded; remove initialization, or set
                    previewFleetRef
                  rule: "!has(self.initialization) || has(self.previewFleetRef)"
                - fieldPath: .endpoint
                  message: >-
                    only a fleet in a preview pool can use its own endpoint; remove endpoint, or
                    set previewFleetRef
                  rule: "!has(self.endpoint) || has(self.previewFleetRef)"
              telemetry:
                description: >-
                  Sends traces and logs to an OTLP collector. A change restarts the members one
                  by one.
                properties:
                  collectorURL:
                    description: The collector's base URL, without /v1/traces or /v1/logs.
                    pattern: ^https?://[^/?#@]+(/[^?#]*)?$
                    type: string
                  egress:
                    description: Where the collector is, for the NetworkPolicy. A cidr must be a single address.
                    properties:
                      cidr:
                        description: An address with its prefix length, such as 10.0.0.5/32.
                        type: string
                      namespace:
                        description: The namespace of those Pods. When unset, the fleet's own.
                        type: string
                      podLabels:
                        additionalProperties:
                          type: string
                        description: The labels of the destination's Pods.
                        minProperties: 1
                        type: object
                    type: object
                    x-kubernetes-validations:
                    - message: the rule needs one destination; set either cidr or podLabels
                      rule: has(self.cidr) != has(self.podLabels)
                  flushBytes:
                    description: The batch size that is sent without waiting.
                    format: int64
                    minimum: 1
                    type: integer
                  flushMilliseconds:
                    description: The longest wait between two batches.
                    format: int64
                    minimum: 1
                    type: integer
                  headersSecretKeyRef:
                    description: A Secret key that holds request headers, separated by commas.
                    properties:
                      key:
                        description: The key within it.
                        pattern: ^[-._a-zA-Z0-9]+$
                        type: string
                      name:
                        description: A Secret in the fleet's namespace.
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                    required:
                    - name
                    - key
                    type: object
                  sampler:
                    description: The OpenTelemetry trace sampler.
                    enum:
                    - always_on
                    - always_off
                    - parentbased_always_on
                    - parentbased_always_off
                    - traceidratio
                    - parentbased_traceidratio
                    type: string
                  samplerArg:
                    description: >-
                      The share of traces to keep, from "0" to "1". Only the two ratio samplers take
                      it.
                    pattern: ^(0(\.[0-9]+)?|1(\.0+)?)$
                    type: string
                required:
                - collectorURL
                - egress
                type: object
                x-kubernetes-validations:
                - fieldPath: .samplerArg
                  message: >-
                    samplerArg does not fit the sampler; set it for traceidratio and
                    parentbased_traceidratio, and for no other
                  rule: "has(self.sampler) && (self.sampler == 'traceidratio' || self.sampler == 'parentbased_traceidratio') ? has(self.samplerArg) : !has(self.samplerArg)"
            required:
            - profile
            - serviceAccountName
            - storage
            - placement
            type: object
            x-kubernetes-validations:
            - fieldPath: .previews
              message: previews is frozen once it is set; restore the earlier value
              rule: "!has(oldSelf.previews) || (has(self.previews) && self.previews == oldSelf.previews)"
            - fieldPath: .profile
              message: >-
                profile cannot change after creation; restore the earlier value, or create
                another fleet
              rule: self.profile == oldSelf.profile
            - fieldPath: .serviceAccountName
              message: >-
                serviceAccountName cannot change after creation; restore the earlier value, or
                create another fleet
              rule: self.serviceAccountName == oldSelf.serviceAccountName
            - fieldPath: .storage
              message: >-
                storage cannot change after creation; restore the earlier value, or create
                another fleet
              rule: self.storage == oldSelf.storage
            - fieldPath: .placement
              message: >-
                placement cannot change after creation; restore the earlier value, or create
                another fleet
              rule: self.placement == oldSelf.placement
            - fieldPath: .bucketWorkload
              message: >-
                bucketWorkload cannot change after creation; restore the earlier value, or
                create another fleet
              rule: self.bucketWorkload == oldSelf.bucketWorkload
            - fieldPath: .previews.storage.bucket
              message: previews would share the fleet's own bucket; give them another bucket
              rule: "!has(self.previews) || self.previews.storage.bucket != self.storage.bucket"
            - fieldPath: .export.bucket.name
              message: the export would be written to the bucket of the previews; name another bucket
              rule: "!has(self.previews) || !has(self.export) || !has(self.export.bucket) || !has(self.export.bucket.name) || self.export.bucket.name != self.previews.storage.bucket"
            - fieldPath: .storage
              message: >-
                prefix and scratch apply to the Bucket profile only; remove them, or use
                profile Bucket
              rule: >-
                self.profile == 'Bucket' || (!has(self.storage.prefix) &&
                !has(self.storage.scratch))
            - fieldPath: .bucketWorkload
              message: >-
                Ordered is a layout of the Bucket profile; remove bucketWorkload, or use
                profile Bucket
              rule: self.bucketWorkload != 'Ordered' || self.profile == 'Bucket'
            - fieldPath: .placement.azCount
              message: azCount differs from the number of zones; set it to the length of zones
              rule: self.placement.azCount == size(self.placement.zones)
            - fieldPath: .replicas
              message: there are fewer replicas than zones; raise replicas to azCount or more
              rule: self.replicas >= self.placement.azCount
            - fieldPath: .storage.storageClassName
              message: >-
                storageClassName does not fit the profile; set it for PersistentFleet and leave
                it out for Bucket
              rule: "self.profile == 'PersistentFleet' ? has(self.storage.storageClassName) && size(self.storage.storageClassName) > 0 : !has(self.storage.storageClassName)"
            - fieldPath: .placement.zones
              message: >-
                a zone is outside storage.region; write each zone as the region and one letter,
                such as us-east-1a
              rule: >-
                self.placement.zones.all(z, z.startsWith(self.storage.region) && size(z) ==
                size(self.storage.region) + 1 && z.matches('.*[a-z]$'))
            - fieldPath: .capacity.minReplicas
              message: minReplicas would leave a zone empty; raise it to azCount or more
              rule: "!has(self.capacity) || self.capacity.minReplicas >= self.placement.azCount"
          status:
            description: What the operator last saw. It is output only.
            properties:
              application:
                description: The application versions that the members report.
                properties:
                  expectedNodes:
                    description: How many members there should be.
                    format: int32
                    type: integer
                  nodes:
                    description: Each member's answer.
                    items:
                      description: One member's answer.
                      properties:
                        name:
                          description: The Pod's name.
                          maxLength: 253
                          type: string
                        reason:
                          description: The member's state, as one word.
                          maxLength: 64
                          type: string
                        runtimeGeneration:
                          description: Identifies the celld process; it changes at each start.
                          maxLength: 128
                          type: string
                        uid:
                          description: The Pod's UID.
                          maxLength: 128
                          type: string
                        version:
                          description: The version that it runs.
                          maxLength: 256
                          type: string
                      required:
                      - name
                      - uid
                      - reason
                      type: object
                    maxItems: 100
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  observedAt:
                    description: When the members were asked.
                    format: date-time
                    type: string
                  observedNodes:
                    description: How many gave a usable answer.
                    format: int32
                    type: integer
                  observedVersion:
                    description: The version, when every member answered with the same one.
                    properties:
                      prefix:
                        description: Where it is in the bucket.
                        maxLength: 1024
                        type: string
                      version:
                        description: Its content hash.
                        maxLength: 256
                        type: string
                    required:
                    - version
                    - prefix
                    type: object
                  pendingCells:
                    description: Cells that still run older code, on the members that answered.
                    format: int64
                    type: integer
                  swappingCells:
                    description: Cells that are moving to new code, on the members that answered.
                    format: int64
                    type: integer
                  unavailableNodes:
                    description: How many did not.
                    format: int32
                    type: integer
                  versions:
                    description: Each version that was seen.
                    items:
                      description: One build of the application, and how many members run it.
                      properties:
                        nodes:
                          description: How many members run it.
                          format: int32
                          type: integer
                        prefix:
                          description: Where it is in the bucket.
                          maxLength: 1024
                          type: string
                        version:
                          description: Its content hash.
                          maxLength: 256
                          type: string
                      required:
                      - version
                      - prefix
                      - nodes
                      type: object
                    maxItems: 100
                    type: array
                required:
                - observedAt
                - expectedNodes
                - observedNodes
                - unavailableNodes
                - pendingCells
                - swappingCells
                type: object
              appliedReplicas:
                description: The count on the workload.
                format: int32
                type: integer
              blockedSince:
                description: When the Blocked condition turned True, in RFC 3339.
                type: string
              capacity:
                description: The capacity policy's latest decision.
                properties:
                  coveredReplicas:
                    description: Members with fresh samples from both sources.
                    format: int32
                    type: integer
                  desiredReplicas:
                    description: The recommended count, whether or not it is applied.
                    format: int32
                    type: integer
                  message:
                    description: Why, for people.
                    type: string
                  mode:
                    description: The mode in which it was made.
                    type: string
                  pendingReplicas:
                    description: Members that were asked for and are not useful yet.
                    format: int32
                    type: integer
                  reason:
                    description: Why, as one word for programs.
                    type: string
                  usefulReplicas:
                    description: Members that are Ready and answer.
                    format: int32
                    type: integer
                type: object
              conditions:
                description: The fleet's state, with the reason for it.
                items:
                  description: One aspect of the state.
                  properties:
                    lastTransitionTime:
                      description: When status last changed.
                      format: date-time
                      type: string
                    message:
                      description: Why, for people.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: The generation of the spec from which it was worked out.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: Why, as one word for programs.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: The aspect.
                      maxLength: 316
                      pattern: >-
                        ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - type
                  - status
                  - lastTransitionTime
                  - reason
                  - message
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              desiredReplicas:
                description: The count that the fleet is moving toward.
                format: int32
                type: integer
              disks:
                description: >-
                  For a PersistentFleet, the record by which the operator decides whether it may
                  delete a disk.
                properties:
                  joiningMembers:
                    description: >-
                      The ordinals of the members that have not been Ready since a scale-out added
                      them. A scale-in does not wait for these members.
                    items:
                      format: int32
                      type: integer
                    type: array
                  lastReplacement:
                    description: >-
                      The last time that the operator replaced a disk that still existed. It replaces
                      at most one in 24 hours.
                    properties:
                      claimUID:
                        description: >-
                          The UID of the claim that was deleted. While that claim still exists, the
                          replacement does not count.
                        type: string
                      member:
                        description: The name of the member whose disk was replaced.
                        type: string
                      time:
                        description: When the disk was replaced, in RFC 3339.
                        type: string
                    required:
                    - member
                    - claimUID
                    - time
                    type: object
                  readyClaims:
                    description: The UIDs of the claims whose members have been Ready on readyRevision.
                    items:
                      type: string
                    type: array
                  readyRevision:
                    description: The StatefulSet revision that readyClaims refers to.
                    type: string
                  state:
                    default: InUse
                    description: "What the disks may hold. Unused: this fleet created the claims, and no member has been Ready. InUse: the disks may hold writes that the bucket lacks. Stopping: the fleet is being deleted, and every member was Ready. Uploaded: every member then stopped cleanly. Deleting the fleet deletes only Unused and Uploaded disks."
                    enum:
                    - Unused
                    - InUse
                    - Stopping
                    - Uploaded
                    type: string
                  stoppingMembers:
                    description: In the state Stopping, how many members must stop cleanly.
                    format: int32
                    type: integer
                type: object
              joiningReplicas:
                description: Pods that are neither Ready nor terminating.
                format: int32
                type: integer
              labelSelector:
                description: Selects the fleet's Pods, for /scale.
                type: string
              lastAppliedReplicas:
                description: >-
                  While the workload is missing, the count that it had. The workload is created
                  again with this count.
                format: int32
                type: integer
              lifecycle:
                description: Always empty. It remains for clients of earlier releases.
                properties:
                  blocker:
                    description: Unused.
                    type: string
                  deadline:
                    description: Unused.
                    type: string
                  from:
                    description: Unused.
                    format: int32
                    type: integer
                  lastCompletionAt:
                    description: Unused.
                    type: string
                  lastOutcome:
                    description: Unused.
                    type: string
                  operationID:
                    description: Unused.
                    type: string
                  phase:
                    description: Unused.
                    type: string
                  requestID:
                    description: Unused.
                    type: string
                  requestKind:
                    description: Unused.
                    type: string
                  stalled:
                    description: Unused.
                    type: boolean
                  startedAt:
                    description: Unused.
                    type: string
                  targetGeneration:
                    description: Unused.
                    type: string
                  targetImage:
                    description: Unused.
                    type: string
                  targetPod:
                    description: Unused.
                    type: string
                  targetUID:
                    description: Unused.
                    type: string
                  to:
                    description: Unused.
                    format: int32
                    type: integer
                type: object
              observedGeneration:
                description: The generation of the spec that this status answers.
                format: int64
                type: integer
              observedReplicas:
                description: Pods that have not finished, terminating ones included.
                format: int32
                type: integer
              policies:
                description: The plugins in force for this fleet, in the order in which they run.
                items:
                  description: One plugin in one role.
                  properties:
                    digest:
                      description: The SHA-256 digest of the component, once it is loaded.
                      type: string
                    message:
                      description: Why the plugin has no effect on this fleet, or only some.
                      type: string
                    name:
                      description: The plugin's name in the operator's configuration, or builtin.
                      type: string
                    role:
                      description: render, capacity, healing or validation.
                      type: string
                    state:
                      description: "Active, or why the plugin's answer is not used: Waiting (for the fleet's turn in a rollout), Idle (the fleet's spec gives it no effect), Unavailable (not loaded), Failed (it gave no answer) or Refused (by the guard)."
                      enum:
                      - Active
                      - Waiting
                      - Idle
                      - Unavailable
                      - Failed
                      - Refused
                      type: string
                  required:
                  - role
                  - name
                  - state
                  type: object
                type: array
              readyReplicas:
                description: Ready members, once the workload's controller has seen its latest spec.
                format: int32
                type: integer
              replicaObservationValid:
                description: Whether all Pods were seen. When false, a count of zero proves nothing.
                type: boolean
              replicas:
                description: "The count that /scale shows: Pods that have not finished, terminating ones included."
                format: int32
                type: integer
              reservation:
                description: The CelldStorageReservation that ties the bucket to this fleet.
                type: string
              rollout:
                description: How far a change of policy has reached this fleet.
                properties:
                  configuration:
                    description: >-
                      The configuration that the fleet was last rendered under, whether or not it has
                      taken the result.
                    type: string
                  message:
                    description: The same, for people.
                    type: string
                  reason:
                    description: Why it waits, is skipped or has stalled, as one word for programs.
                    type: string
                  record:
                    default: {}
                    description: The operator's own notes, by which a rollout outlasts its restart.
                    properties:
                      changed:
                        description: Whether its change includes its objects.
                        type: boolean
                      deciders:
                        description: Of the capacity and healing plugins that serve it.
                        type: string
                      edited:
                        description: Whether those hold an edit by its owner.
                        type: boolean
                      generation:
                        description: The generation of that spec.
                        format: int64
                        type: integer
                      objects:
                        description: Of the objects that it has taken.
                        type: string
                      operator:
                        description: Of the operator's version and flags, when the fleet was last rendered.
                        type: string
                      pending:
                        description: Of the objects that it has yet to take.
                        type: string
                      previous:
                        description: Of the render pipeline that it had before its last change.
                        type: string
                      proven:
                        description: Whether every member has been Ready under its pipeline.
                        type: boolean
                      renderer:
                        description: Of the render pipeline that the fleet has taken.
                        type: string
                      spec:
                        description: Of the spec at that time, less its counts and its pause.
                        type: string
                      swapped:
                        description: Whether its change includes a capacity or healing plugin.
                        type: boolean
                      template:
                        description: Of the Pod template among them.
                        type: string
                    type: object
                  since:
                    description: When its change or its soak began, in RFC 3339.
                    type: string
                  state:
                    description: >-
                      Current (it has no change to take), Waiting, Skipped (it cannot take one now),
                      Rolling, Soaking, Stalled (it missed the deadline, and halts the rest) or
                      Recovering (from that).
                    enum:
                    - Current
                    - Waiting
                    - Skipped
                    - Rolling
                    - Soaking
                    - Stalled
                    - Recovering
                    type: string
                  wave:
                    description: The wave that the fleet is in, if there are waves.
                    type: string
                required:
                - state
                type: object
              shadows:
                description: The candidates that are tried on this fleet and never applied.
                items:
                  description: How a candidate that is never applied compares with the plugins in force.
                  properties:
                    message:
                      description: How it differs, or why there is no comparison.
                      type: string
                    name:
                      description: >-
                        The candidate's name in the operator's configuration; several are joined by
                        commas.
                      type: string
                    role:
                      description: render, capacity, healing or validation.
                      type: string
                    state:
                      description: >-
                        Agrees, Disagrees, Failed (it is not loaded, gave no answer or was refused) or
                        Idle (there is nothing to compare).
                      enum:
                      - Agrees
                      - Disagrees
                      - Failed
                      - Idle
                      type: string
                  required:
                  - role
                  - name
                  - state
                  type: object
                type: array
              terminatingReplicas:
                description: Pods that are being deleted.
                format: int32
                type: integer
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - fieldPath: .metadata.name
          message: >-
            the name is too long or is not a DNS label; use up to 40 lower-case letters,
            digits and dashes
          rule: >-
            size(self.metadata.name) <= 40 &&
            self.metadata.name.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
    served: true
    storage: true
    subresources:
      scale:
        labelSelectorPath: .status.labelSelector
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
      status: {}
