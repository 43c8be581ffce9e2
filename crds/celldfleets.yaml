# Generated from plugins/api by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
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
    - jsonPath: .status.application.observedVersion.version
      name: Application
      priority: 1
      type: string
    - jsonPath: .status.runtimeImage
      name: Image
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          A CelldFleet is a group of celld members that share one bucket and run one
          application.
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
            description: spec is the desired state of the fleet.
            properties:
              bucketWorkload:
                default: Deployment
                description: "bucketWorkload selects the workload of a Bucket fleet: a Deployment, or with Ordered a StatefulSet, which always removes its highest ordinal first. The workload is fixed at creation."
                enum:
                - Deployment
                - Ordered
                type: string
              capacity:
                description: capacity lets the capacity plugin recommend or set the number of members.
                properties:
                  cpuHighMillicores:
                    default: 200
                    description: >-
                      cpuHighMillicores is the CPU use at which a member's load is high. One such
                      member is enough for a scale-out.
                    format: int32
                    maximum: 1000000
                    minimum: 1
                    type: integer
                  cpuLowMillicores:
                    default: 80
                    description: >-
                      cpuLowMillicores is the CPU use that every member must stay under for a
                      scale-in.
                    format: int32
                    maximum: 1000000
                    minimum: 1
                    type: integer
                  maxAgeSeconds:
                    default: 45
                    description: >-
                      maxAgeSeconds is the age above which a load sample is ignored. A sample of
                      Metrics Server counts for at least twice the period that it averages. A longer gap
                      between samples restarts the stabilization time.
                    format: int32
                    maximum: 600
                    minimum: 10
                    type: integer
                  maxReplicas:
                    default: 10
                    description: >-
                      maxReplicas is the most members that the capacity plugin may choose.
                      spec.replicas may be higher.
                    format: int32
                    maximum: 100
                    minimum: 1
                    type: integer
                  maxWindowSeconds:
                    default: 60
                    description: >-
                      maxWindowSeconds is the longest period over which Metrics Server may have
                      averaged a usable CPU sample. A third more is tolerated, because the period varies
                      from one sample to the next.
                    format: int32
                    maximum: 300
                    minimum: 5
                    type: integer
                  memoryHighMiB:
                    default: 768
                    description: >-
                      memoryHighMiB is the memory use at which a member's load is high. One such
                      member is enough for a scale-out.
                    format: int32
                    maximum: 1048576
                    minimum: 1
                    type: integer
                  memoryLowMiB:
                    default: 384
                    description: memoryLowMiB is the memory use that every member must stay under for a scale-in.
                    format: int32
                    maximum: 1048576
                    minimum: 1
                    type: integer
                  minReplicas:
                    default: 3
                    description: >-
                      minReplicas is the fewest members that the capacity plugin may choose, and must
                      be at least the number of zones. spec.replicas may be lower.
                    format: int32
                    maximum: 100
                    minimum: 1
                    type: integer
                  minSamples:
                    default: 3
                    description: >-
                      minSamples is how many samples in a row must show high or low load before the
                      fleet is scaled.
                    format: int32
                    maximum: 100
                    minimum: 2
                    type: integer
                  minWindowSeconds:
                    default: 5
                    description: >-
                      minWindowSeconds is the shortest period over which Metrics Server may have
                      averaged a usable CPU sample.
                    format: int32
                    maximum: 60
                    minimum: 1
                    type: integer
                  mode:
                    default: Shadow
                    description: >-
                      mode sets which of the capacity plugin's recommendations are applied. Shadow
                      applies none. ScaleOut applies additions. Automatic also applies removals, if the
                      operator has automatic scale-in turned on for the fleet. External ignores the
                      other capacity fields, and leaves spec.replicas to a writer of /scale, such as an
                      autoscaler.
                    enum:
                    - Shadow
                    - ScaleOut
                    - Automatic
                    - External
                    type: string
                  provisioningTimeoutSeconds:
                    default: 600
                    description: >-
                      provisioningTimeoutSeconds is how long a member may take to become Ready and
                      report its load. After that, status.capacity has the reason IneffectiveCapacity.
                    format: int32
                    maximum: 86400
                    minimum: 60
                    type: integer
                  redistributionObservationSeconds:
                    default: 120
                    description: >-
                      redistributionObservationSeconds is how long the capacity plugin watches a
                      scale-out before it judges whether the new members took any load.
                    format: int32
                    maximum: 3600
                    minimum: 30
                    type: integer
                  sampleIntervalSeconds:
                    default: 15
                    description: >-
                      sampleIntervalSeconds is the time between two samples of the members' load. An
                      earlier sample does not count toward minSamples.
                    format: int32
                    maximum: 300
                    minimum: 5
                    type: integer
                  scaleInCooldownSeconds:
                    default: 900
                    description: >-
                      scaleInCooldownSeconds is how long an automatic scale-in waits after any change
                      in the number of members.
                    format: int32
                    maximum: 86400
                    minimum: 60
                    type: integer
                  scaleInStabilizationSeconds:
                    default: 600
                    description: >-
                      scaleInStabilizationSeconds is how long load must stay low before a member is
                      removed.
                    format: int32
                    maximum: 86400
                    minimum: 60
                    type: integer
                  scaleOutCooldownSeconds:
                    default: 300
                    description: >-
                      scaleOutCooldownSeconds is how long an automatic scale-out waits after any
                      change in the number of members.
                    format: int32
                    maximum: 86400
                    minimum: 30
                    type: integer
                  scaleOutStabilizationSeconds:
                    default: 30
                    description: >-
                      scaleOutStabilizationSeconds is how long load must stay high before members are
                      added.
                    format: int32
                    maximum: 3600
                    minimum: 10
                    type: integer
                  scaleOutStep:
                    default: 1
                    description: scaleOutStep is the most members that one scale-out adds.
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
                    every sample would be ignored; keep minWindowSeconds within maxWindowSeconds
                    and sampleIntervalSeconds within maxAgeSeconds
                  rule: >-
                    self.minWindowSeconds <= self.maxWindowSeconds && self.sampleIntervalSeconds <=
                    self.maxAgeSeconds
              egress:
                description: >-
                  egress lets Workers reach further destinations. Without it, members reach DNS,
                  each other, port 443 anywhere, and the servers that the rest of the spec names. A
                  change restarts no member.
                items:
                  description: Each entry lets members reach some ports of one destination.
                  properties:
                    ports:
                      description: >-
                        ports lists the ports that members may reach. For a Service, list its target
                        ports.
                      items:
                        description: Each entry names one port of a destination.
                        properties:
                          port:
                            description: port is the port's number.
                            format: int32
                            maximum: 65535
                            minimum: 1
                            type: integer
                          protocol:
                            default: TCP
                            description: protocol is TCP or UDP.
                            enum:
                            - TCP
                            - UDP
                            type: string
                        required:
                        - port
                        type: object
                      maxItems: 16
                      minItems: 1
                      type: array
                    to:
                      description: >-
                        to selects Pods or a network. A network does not include the nodes' metadata
                        addresses. Such an address, or a network wider than /8 (/16 for IPv6), needs an
                        administrator's consent in the operator's configuration.
                      properties:
                        cidr:
                          description: >-
                            cidr is the destination's address with a prefix length, such as 10.0.0.5/32.
                            Set either cidr or podLabels.
                          type: string
                        namespace:
                          description: >-
                            namespace is the namespace of the Pods that podLabels selects. The default is
                            the fleet's namespace.
                          type: string
                        podLabels:
                          additionalProperties:
                            type: string
                          description: podLabels selects the destination's Pods. Set either podLabels or cidr.
                          minProperties: 1
                          type: object
                      type: object
                      x-kubernetes-validations:
                      - message: the rule needs one destination; set either cidr or podLabels
                        rule: has(self.cidr) != has(self.podLabels)
                  required:
                  - to
                  - ports
                  type: object
                maxItems: 32
                type: array
              env:
                description: >-
                  env sets additional environment variables for celld. A change restarts the
                  members one by one, but a change inside a Secret does not.
                items:
                  description: Each entry sets one environment variable for celld.
                  properties:
                    name:
                      description: >-
                        name is the variable's name, which must start with CELLD_. Names that the
                        operator reserves are refused.
                      maxLength: 128
                      pattern: ^CELLD_[A-Z][A-Z0-9_]*$
                      type: string
                    secretKeyRef:
                      description: secretKeyRef reads the variable's value from a Secret in the fleet's namespace.
                      properties:
                        key:
                          description: key selects an entry of the Secret.
                          maxLength: 253
                          minLength: 1
                          pattern: ^[-._a-zA-Z0-9]+$
                          type: string
                        name:
                          description: name is the name of a Secret in the fleet's namespace.
                          maxLength: 253
                          minLength: 1
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          type: string
                      required:
                      - name
                      - key
                      type: object
                    value:
                      description: >-
                        value is the variable's literal value, which may be empty. For a credential,
                        use secretKeyRef instead.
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
                  execution sets each member's CPU, memory and cell limits. A change restarts the
                  members one by one.
                properties:
                  cpuLimit:
                    description: >-
                      cpuLimit is the celld container's CPU limit. By default there is no limit,
                      unless a CelldPreviewPolicy sets one for a preview.
                    pattern: ^[0-9]+(\.[0-9]+)?m?$
                    type: string
                  cpuRequest:
                    description: >-
                      cpuRequest is the celld container's CPU request. The default is 250m. For a
                      preview, it is the CelldPreviewPolicy's default, or else 25m.
                    pattern: ^[0-9]+(\.[0-9]+)?m?$
                    type: string
                  idleEvictSeconds:
                    description: >-
                      idleEvictSeconds is how long a cell may be idle before it hibernates. By
                      default celld evicts cells only under pressure, but a preview evicts them after 30
                      seconds.
                    format: int32
                    maximum: 86400
                    minimum: 1
                    type: integer
                  maxResidentCells:
                    description: >-
                      maxResidentCells is the most cells that one member holds in memory. By default
                      celld decides, but a preview holds 8.
                    format: int32
                    maximum: 1000000
                    minimum: 1
                    type: integer
                  memoryLimit:
                    description: >-
                      memoryLimit is the celld container's memory limit. The default is 1Gi. For a
                      preview, it is the CelldPreviewPolicy's default, or else 256Mi.
                    pattern: ^[0-9]+(\.[0-9]+)?(Ki|Mi|Gi|Ti|K|M|G|T)?$
                    type: string
                  memoryRequest:
                    description: >-
                      memoryRequest is the celld container's memory request. The default is 512Mi.
                      For a preview, it is the CelldPreviewPolicy's default, or else 64Mi.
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
                  export streams each cell's SQLite changes to a bucket or to Kafka, starting at
                  the cell's next activation. A change restarts the members one by one.
                properties:
                  bucket:
                    description: bucket configures the Bucket sink.
                    properties:
                      flushBytes:
                        description: >-
                          flushBytes is the size at which an exported file is written without waiting.
                          celld's default is 8 MiB.
                        format: int64
                        minimum: 1
                        type: integer
                      flushMilliseconds:
                        description: >-
                          flushMilliseconds is the longest wait between two exported files. celld's
                          default is 10 seconds.
                        format: int64
                        minimum: 1
                        type: integer
                      name:
                        description: >-
                          name is the bucket to export to, which members reach with the fleet's own
                          endpoint and credentials. The default is the fleet's bucket.
                        maxLength: 222
                        minLength: 3
                        pattern: ^[a-z0-9][a-z0-9._-]*[a-z0-9]$
                        type: string
                      retentionDays:
                        description: >-
                          retentionDays is the age at which members delete exported files. By default the
                          files are kept.
                        format: int32
                        maximum: 36500
                        minimum: 1
                        type: integer
                    type: object
                  classes:
                    description: >-
                      classes lists the Durable Object classes to export. By default celld exports
                      all application classes, D1 and KV. Queues, Workflows and cron cells cannot be
                      exported.
                    items:
                      maxLength: 128
                      minLength: 1
                      pattern: ^[^,\s]+$
                      type: string
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: set
                  excludeTables:
                    description: excludeTables lists the tables to leave out of the export, each as Class.table.
                    items:
                      maxLength: 256
                      pattern: ^[^,.\s]+\.[^,\s]+$
                      type: string
                    maxItems: 128
                    type: array
                    x-kubernetes-list-type: set
                  kafka:
                    description: kafka configures the Kafka sink, and is required if sink is Kafka.
                    properties:
                      auth:
                        description: >-
                          auth selects how members authenticate to Kafka. None, the default, leaves that
                          to the librdkafka properties. AwsMskIam uses the ServiceAccount's IAM role with
                          Amazon MSK, and needs celld v0.6.2-ewhauser.5 or later.
                        enum:
                        - None
                        - AwsMskIam
                        type: string
                      brokers:
                        description: brokers lists Kafka's bootstrap servers, each as host:port.
                        items:
                          maxLength: 261
                          pattern: ^[^,\s]+:[0-9]{1,5}$
                          type: string
                        maxItems: 16
                        minItems: 1
                        type: array
                        x-kubernetes-list-type: set
                      egress:
                        description: >-
                          egress lets members reach the brokers through the NetworkPolicy. A cidr may be
                          a whole network.
                        properties:
                          cidr:
                            description: >-
                              cidr is the destination's address with a prefix length, such as 10.0.0.5/32.
                              Set either cidr or podLabels.
                            type: string
                          namespace:
                            description: >-
                              namespace is the namespace of the Pods that podLabels selects. The default is
                              the fleet's namespace.
                            type: string
                          podLabels:
                            additionalProperties:
                              type: string
                            description: podLabels selects the destination's Pods. Set either podLabels or cidr.
                            minProperties: 1
                            type: object
                        type: object
                        x-kubernetes-validations:
                        - message: the rule needs one destination; set either cidr or podLabels
                          rule: has(self.cidr) != has(self.podLabels)
                      propertiesSecretKeyRef:
                        description: >-
                          propertiesSecretKeyRef selects a Secret key that holds librdkafka properties.
                          The whole Secret is mounted at /etc/celld/export, so a property can name another
                          of its keys as a file.
                        properties:
                          key:
                            description: key selects an entry of the Secret.
                            maxLength: 253
                            minLength: 1
                            pattern: ^[-._a-zA-Z0-9]+$
                            type: string
                          name:
                            description: name is the name of a Secret in the fleet's namespace.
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
                          retryMilliseconds is how long a record is retried before it is dropped. celld's
                          default is 30 seconds.
                        format: int64
                        minimum: 1
                        type: integer
                      topic:
                        description: topic names an existing Kafka topic. celld's default is celld-changes.
                        maxLength: 249
                        pattern: ^[a-zA-Z0-9._-]+$
                        type: string
                    required:
                    - brokers
                    - egress
                    type: object
                  maxRecordBytes:
                    description: >-
                      maxRecordBytes is the size at which an exported record is split. celld's
                      default is 1 MiB.
                    format: int64
                    minimum: 1
                    type: integer
                  maxTransactionBytes:
                    description: >-
                      maxTransactionBytes is the size above which a transaction is exported in bulk.
                      celld's default is 4 MiB.
                    format: int64
                    minimum: 1
                    type: integer
                  queueBytes:
                    description: >-
                      queueBytes is the memory for changes that wait to be exported, which the
                      member's memory limit must cover. celld's default is 256 MiB.
                    format: int64
                    minimum: 1
                    type: integer
                  sink:
                    default: Bucket
                    description: >-
                      sink selects where changes go. Bucket writes Parquet files. Kafka produces to a
                      topic, and needs a celld that was built with Kafka support.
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
              imagePullSecrets:
                description: >-
                  imagePullSecrets lists the Secrets with which nodes pull runtimeImage. A change
                  restarts the members one by one.
                items:
                  description: Each entry names one Secret for pulling images.
                  properties:
                    name:
                      description: name is the name of a Secret in the fleet's namespace.
                      maxLength: 253
                      minLength: 1
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              lifecycle:
                description: >-
                  lifecycle sets how long a member may take to stop, and how long its lease
                  lasts. A change restarts the members one by one.
                properties:
                  leaseSeconds:
                    description: >-
                      leaseSeconds is how long a member's lease in the bucket lasts. A longer lease
                      means fewer requests to the store and tolerates a slower store, but a dead
                      member's cells wait that long to move. The default is 10.
                    format: int32
                    maximum: 60
                    minimum: 5
                    type: integer
                  shutdownSeconds:
                    description: >-
                      shutdownSeconds is how long celld has to hand over its cells and exit. The
                      default is 20.
                    format: int32
                    maximum: 3600
                    minimum: 1
                    type: integer
                  terminationGraceSeconds:
                    description: >-
                      terminationGraceSeconds is the Pod's grace period, which must be at least
                      shutdownSeconds plus 5. The default is 30.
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
                description: >-
                  maintenance stops or restarts the members, pauses the operator's work on the
                  fleet, or sets how celld is upgraded.
                properties:
                  allowCoordinatedDowntime:
                    description: allowCoordinatedDowntime is deprecated and has no effect.
                    type: boolean
                  paused:
                    description: >-
                      paused stops the operator from updating, scaling or healing the fleet. A
                      rolling restart that has begun still finishes, and the fleet can still be stopped or
                      deleted. Members that a StopAll upgrade has stopped do not start.
                    type: boolean
                  restartToken:
                    description: >-
                      restartToken restarts the members one by one whenever it is set, changed or
                      cleared.
                    maxLength: 128
                    type: string
                  stopped:
                    description: >-
                      stopped stops every member, and keeps the disks, the reservation and the number
                      of members. Clearing stopped starts the members again. A paused fleet can be
                      stopped, but does not start until the pause is cleared.
                    type: boolean
                  upgradeStrategy:
                    description: >-
                      upgradeStrategy sets how the members move to another runtimeImage. Rolling, the
                      default, restarts them one by one. StopAll stops every member before any starts
                      on the new image, so the fleet is down meanwhile. Other changes always restart
                      the members one by one.
                    enum:
                    - Rolling
                    - StopAll
                    type: string
                type: object
              mesh:
                description: >-
                  mesh puts the members in a service mesh. Adding or removing mesh restarts the
                  members one by one.
                properties:
                  istio:
                    description: istio runs each member with an Istio sidecar.
                    properties:
                      applicationAccess:
                        description: >-
                          applicationAccess sets which callers Istio admits to port 8080. AllowAll, the
                          default, admits any caller. Policies admits only the callers that your own
                          AuthorizationPolicies allow.
                        enum:
                        - AllowAll
                        - Policies
                        type: string
                      controlPlaneNamespace:
                        description: controlPlaneNamespace is the namespace of istiod. The default is istio-system.
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        type: string
                    type: object
                required:
                - istio
                type: object
              nodeSelector:
                additionalProperties:
                  type: string
                description: >-
                  nodeSelector lists the labels that a member's node must have. Labels that name
                  a zone or a host are refused. A change restarts the members one by one.
                maxProperties: 16
                type: object
              placement:
                description: >-
                  placement sets the zones that members may run in, and how members are spread.
                  Without it, members may run in any zone. A Bucket fleet then prefers separate
                  nodes, and a PersistentFleet requires them. A change restarts a Bucket fleet's
                  members one by one. A PersistentFleet's placement is fixed at creation.
                properties:
                  azCount:
                    description: >-
                      azCount may be left out. If it is set, it must equal the number of entries in
                      placement.zones.
                    format: int32
                    maximum: 6
                    minimum: 1
                    type: integer
                  mode:
                    default: Strict
                    description: >-
                      mode sets how members are spread. Strict requires at most one member on a node,
                      and a balance between the listed zones. Relaxed only prefers both. In either
                      mode, members stay within placement.zones.
                    enum:
                    - Strict
                    - Relaxed
                    type: string
                  zones:
                    description: >-
                      zones lists the zones that members may run in, as the node label
                      topology.kubernetes.io/zone names them. On plain AWS S3, each zone must be in storage.region.
                      Without zones, members may run on any node.
                    items:
                      maxLength: 63
                      minLength: 1
                      type: string
                    maxItems: 6
                    minItems: 1
                    type: array
                    x-kubernetes-list-type: set
                type: object
              podAnnotations:
                additionalProperties:
                  maxLength: 4096
                  type: string
                description: >-
                  podAnnotations are added to the members' Pods. A change restarts the members
                  one by one.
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
              podLabels:
                additionalProperties:
                  type: string
                description: >-
                  podLabels are added to the members' Pods. Labels that change who a Pod is, or
                  who can reach it, are refused. A change restarts the members one by one.
                maxProperties: 32
                type: object
              previews:
                description: >-
                  previews defines a pool, from which CelldPreviews that name this fleet are
                  made. Once set, the pool cannot be removed, and its storage, serviceAccountName and
                  seeding cannot change.
                properties:
                  egress:
                    description: >-
                      egress lets the previews' Workers reach further destinations, as a fleet's
                      spec.egress does.
                    items:
                      description: Each entry lets members reach some ports of one destination.
                      properties:
                        ports:
                          description: >-
                            ports lists the ports that members may reach. For a Service, list its target
                            ports.
                          items:
                            description: Each entry names one port of a destination.
                            properties:
                              port:
                                description: port is the port's number.
                                format: int32
                                maximum: 65535
                                minimum: 1
                                type: integer
                              protocol:
                                default: TCP
                                description: protocol is TCP or UDP.
                                enum:
                                - TCP
                                - UDP
                                type: string
                            required:
                            - port
                            type: object
                          maxItems: 16
                          minItems: 1
                          type: array
                        to:
                          description: >-
                            to selects Pods or a network. A network does not include the nodes' metadata
                            addresses. Such an address, or a network wider than /8 (/16 for IPv6), needs an
                            administrator's consent in the operator's configuration.
                          properties:
                            cidr:
                              description: >-
                                cidr is the destination's address with a prefix length, such as 10.0.0.5/32.
                                Set either cidr or podLabels.
                              type: string
                            namespace:
                              description: >-
                                namespace is the namespace of the Pods that podLabels selects. The default is
                                the fleet's namespace.
                              type: string
                            podLabels:
                              additionalProperties:
                                type: string
                              description: podLabels selects the destination's Pods. Set either podLabels or cidr.
                              minProperties: 1
                              type: object
                          type: object
                          x-kubernetes-validations:
                          - message: the rule needs one destination; set either cidr or podLabels
                            rule: has(self.cidr) != has(self.podLabels)
                      required:
                      - to
                      - ports
                      type: object
                    maxItems: 32
                    type: array
                  execution:
                    description: execution sets each new preview's CPU, memory and cell limits.
                    properties:
                      cpuLimit:
                        description: >-
                          cpuLimit is the celld container's CPU limit. By default there is no limit,
                          unless a CelldPreviewPolicy sets one for a preview.
                        pattern: ^[0-9]+(\.[0-9]+)?m?$
                        type: string
                      cpuRequest:
                        description: >-
                          cpuRequest is the celld container's CPU request. The default is 250m. For a
                          preview, it is the CelldPreviewPolicy's default, or else 25m.
                        pattern: ^[0-9]+(\.[0-9]+)?m?$
                        type: string
                      idleEvictSeconds:
                        description: >-
                          idleEvictSeconds is how long a cell may be idle before it hibernates. By
                          default celld evicts cells only under pressure, but a preview evicts them after 30
                          seconds.
                        format: int32
                        maximum: 86400
                        minimum: 1
                        type: integer
                      maxResidentCells:
                        description: >-
                          maxResidentCells is the most cells that one member holds in memory. By default
                          celld decides, but a preview holds 8.
                        format: int32
                        maximum: 1000000
                        minimum: 1
                        type: integer
                      memoryLimit:
                        description: >-
                          memoryLimit is the celld container's memory limit. The default is 1Gi. For a
                          preview, it is the CelldPreviewPolicy's default, or else 256Mi.
                        pattern: ^[0-9]+(\.[0-9]+)?(Ki|Mi|Gi|Ti|K|M|G|T)?$
                        type: string
                      memoryRequest:
                        description: >-
                          memoryRequest is the celld container's memory request. The default is 512Mi.
                          For a preview, it is the CelldPreviewPolicy's default, or else 64Mi.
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
                    description: >-
                      routing sets the previews' URLs, and how requests reach the previews. Existing
                      previews follow a change, unless it would change their URL.
                    properties:
                      baseDomain:
                        description: >-
                          baseDomain is the domain under which each preview gets a host name. Point its
                          wildcard DNS record at the gateway or ingress controller.
                        maxLength: 218
                        minLength: 1
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                      gateway:
                        description: >-
                          gateway routes each preview's requests through an HTTPRoute. Set either gateway
                          or ingress.
                        properties:
                          name:
                            description: name is the name of an existing Gateway.
                            maxLength: 253
                            minLength: 1
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            type: string
                          namespace:
                            description: namespace is the Gateway's namespace. The default is the fleet's namespace.
                            maxLength: 63
                            minLength: 1
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                            type: string
                          sectionName:
                            description: >-
                              sectionName names the Gateway's listener to attach to. By default the route
                              attaches to every listener that accepts it.
                            maxLength: 253
                            minLength: 1
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            type: string
                        required:
                        - name
                        type: object
                      ingress:
                        description: >-
                          ingress routes each preview's requests through an Ingress. Set either ingress
                          or gateway.
                        properties:
                          annotations:
                            additionalProperties:
                              maxLength: 4096
                              type: string
                            description: >-
                              annotations are added to the Ingress. Anyone who may set them can reconfigure
                              the ingress controller.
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
                            description: className names an installed IngressClass.
                            maxLength: 253
                            minLength: 1
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            type: string
                          tlsSecretName:
                            description: >-
                              tlsSecretName names a TLS Secret in the fleet's namespace. Its certificate must
                              cover every host name.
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
                          scheme is the scheme of the previews' URLs. https needs a TLS listener on the
                          Gateway, or a wildcard certificate for the Ingress.
                        enum:
                        - http
                        - https
                        type: string
                      source:
                        description: >-
                          source selects the proxies or load balancers that may send requests to the
                          previews.
                        properties:
                          cidrs:
                            description: >-
                              cidrs lists the networks that may reach port 8080, for a load balancer that is
                              not a Pod or a proxy on the host's network. Include the addresses that its health
                              checks come from.
                            items:
                              maxLength: 49
                              type: string
                            maxItems: 16
                            minItems: 1
                            type: array
                            x-kubernetes-list-type: set
                          namespace:
                            description: namespace is the namespace of the proxy Pods. Set it together with podLabels.
                            maxLength: 63
                            minLength: 1
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                            type: string
                          podLabels:
                            additionalProperties:
                              type: string
                            description: >-
                              podLabels selects the proxy Pods that may reach port 8080. Set it together with
                              namespace.
                            maxProperties: 16
                            minProperties: 1
                            type: object
                        type: object
                        x-kubernetes-validations:
                        - message: >-
                            the source selects nothing; set both namespace and podLabels for proxy Pods, or
                            cidrs for a load balancer
                          rule: >-
                            has(self.__namespace__) == has(self.podLabels) && (has(self.podLabels) ||
                            has(self.cidrs))
                      timeoutSeconds:
                        description: >-
                          timeoutSeconds is how long the route waits for a preview's answer. If previews
                          can sleep, the time that a wake may take is added.
                        format: int32
                        maximum: 86400
                        minimum: 1
                        type: integer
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
                    description: >-
                      runtimeImage is the celld image of new previews, pinned by digest. It may have
                      a tag before the digest. A preview keeps the image that it was created with.
                    pattern: >-
                      ^([a-z0-9]+([.-][a-z0-9]+)*|localhost)(:[0-9]{1,5})?(/[a-z0-9]+(([._]|__|-+)[a-z0-9]+)*)+(:[A-Za-z0-9_][A-Za-z0-9_.-]{0,127})?@sha256:[a-f0-9]{64}$
                    type: string
                  scratch:
                    description: >-
                      scratch sets each new preview's temporary disk space. The default is a request
                      of 64Mi and a limit of 512Mi.
                    properties:
                      limit:
                        description: limit is the temporary disk space above which a member is evicted.
                        maxLength: 32
                        pattern: ^[0-9]+(\.[0-9]+)?(Ki|Mi|Gi|Ti|K|M|G|T)?$
                        type: string
                      request:
                        description: request is the temporary disk space that the scheduler reserves for each member.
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
                    description: seeding lets previews start with cells that are copied from other fleets.
                    properties:
                      executor:
                        description: >-
                          executor names the trusted program that copies the cells. You install it and
                          give it credentials.
                        maxLength: 63
                        minLength: 1
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        type: string
                      sources:
                        description: sources lists the fleets that previews may copy cells from.
                        items:
                          description: Each entry allows previews to copy cells from one fleet.
                          properties:
                            fleetRef:
                              description: fleetRef identifies the fleet to copy cells from.
                              properties:
                                name:
                                  description: name is the source fleet's name.
                                  maxLength: 40
                                  minLength: 1
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                  type: string
                                namespace:
                                  description: namespace is the source fleet's namespace.
                                  maxLength: 63
                                  minLength: 1
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                  type: string
                                uid:
                                  description: >-
                                    uid is the source fleet's UID, so that a new fleet of the same name cannot be
                                    copied.
                                  maxLength: 64
                                  minLength: 1
                                  type: string
                              required:
                              - namespace
                              - name
                              - uid
                              type: object
                            name:
                              description: name is the value by which a preview selects this source in seed.source.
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
                    description: >-
                      serviceAccountName names the previews' ServiceAccount, which must exist in the
                      fleet's namespace and have access to the pool's bucket.
                    maxLength: 253
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                  storage:
                    description: storage sets the bucket that the previews share, each under its own prefix.
                    properties:
                      azure:
                        description: azure names the storage account, for the provider Azure.
                        properties:
                          accountName:
                            description: accountName is the name of the storage account that holds the container.
                            maxLength: 24
                            minLength: 3
                            pattern: ^[a-z0-9]+$
                            type: string
                        required:
                        - accountName
                        type: object
                      bucket:
                        description: bucket names an existing bucket, or for Azure a container.
                        maxLength: 222
                        minLength: 3
                        pattern: ^[a-z0-9][a-z0-9._-]*[a-z0-9]$
                        type: string
                      credentials:
                        description: >-
                          credentials names a Secret with the store's keys. Without it, members use the
                          cloud's workload identity.
                        properties:
                          secretName:
                            description: >-
                              secretName names a Secret in the fleet's namespace. For S3, the Secret has the
                              keys AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and may have AWS_SESSION_TOKEN.
                              For GCS, it has GOOGLE_SERVICE_ACCOUNT_KEY. For Azure, it has
                              AZURE_STORAGE_ACCOUNT_KEY. The operator never reads the Secret.
                            maxLength: 253
                            minLength: 1
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                        required:
                        - secretName
                        type: object
                      endpoint:
                        description: endpoint selects an S3-compatible store in place of AWS S3.
                        properties:
                          ca:
                            description: >-
                              ca selects the certificate of the private CA that signed the store's
                              certificate.
                            properties:
                              configMapName:
                                description: >-
                                  configMapName names a ConfigMap in the fleet's namespace that holds the
                                  certificates. Set either configMapName or secretName.
                                maxLength: 253
                                minLength: 1
                                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                type: string
                              key:
                                description: key selects the entry that holds the certificates. The default is ca.crt.
                                maxLength: 253
                                minLength: 1
                                pattern: ^[-._a-zA-Z0-9]+$
                                type: string
                              secretName:
                                description: >-
                                  secretName names a Secret in the fleet's namespace that holds the certificates.
                                  Members see only the selected key. Set either secretName or configMapName.
                                maxLength: 253
                                minLength: 1
                                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                type: string
                            type: object
                            x-kubernetes-validations:
                            - message: the certificates need one source; set either configMapName or secretName
                              rule: has(self.configMapName) != has(self.secretName)
                          credentialsSecretName:
                            description: >-
                              credentialsSecretName names a Secret in the fleet's namespace with the keys
                              accessKeyId and secretAccessKey. For a Secret with the usual AWS keys, set
                              credentials.secretName instead.
                            maxLength: 253
                            minLength: 1
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                          egress:
                            description: >-
                              egress lets members reach the store through the NetworkPolicy, on the port of
                              the URL. A store on port 443 needs no egress. A cidr may be a whole network.
                            properties:
                              cidr:
                                description: >-
                                  cidr is the destination's address with a prefix length, such as 10.0.0.5/32.
                                  Set either cidr or podLabels.
                                type: string
                              namespace:
                                description: >-
                                  namespace is the namespace of the Pods that podLabels selects. The default is
                                  the fleet's namespace.
                                type: string
                              podLabels:
                                additionalProperties:
                                  type: string
                                description: podLabels selects the destination's Pods. Set either podLabels or cidr.
                                minProperties: 1
                                type: object
                            type: object
                            x-kubernetes-validations:
                            - message: the rule needs one destination; set either cidr or podLabels
                              rule: has(self.cidr) != has(self.podLabels)
                          url:
                            description: >-
                              url is the store's scheme, host and optional port. With http, traffic is not
                              encrypted.
                            maxLength: 512
                            pattern: ^https?://[^/?#@]+/?$
                            type: string
                        required:
                        - url
                        type: object
                        x-kubernetes-validations:
                        - fieldPath: .ca
                          message: a CA has no effect on an http URL; use https, or remove ca
                          rule: "!has(self.ca) || self.url.startsWith('https://')"
                      prefix:
                        description: >-
                          prefix is the path in the bucket that holds the previews' own prefixes. By
                          default the pool has the whole bucket.
                        maxLength: 200
                        minLength: 1
                        pattern: ^[A-Za-z0-9_-][A-Za-z0-9_.-]*(/[A-Za-z0-9_-][A-Za-z0-9_.-]*)*$
                        type: string
                      provider:
                        description: "provider selects the store's API: S3, which is the default, GCS or Azure."
                        enum:
                        - S3
                        - GCS
                        - Azure
                        type: string
                      region:
                        description: >-
                          region is the bucket's region. Plain AWS S3 needs it, other S3-compatible
                          stores may, and GCS and Azure do not.
                        maxLength: 63
                        pattern: ^[A-Za-z0-9][A-Za-z0-9_.-]*$
                        type: string
                    required:
                    - bucket
                    type: object
                    x-kubernetes-validations:
                    - fieldPath: .region
                      message: AWS S3 needs a region; set region, or for another store set endpoint or provider
                      rule: >-
                        has(self.region) || has(self.endpoint) || (has(self.provider) && self.provider
                        != 'S3')
                    - fieldPath: .endpoint
                      message: celld takes an endpoint only for the provider S3; remove endpoint
                      rule: "!has(self.endpoint) || !has(self.provider) || self.provider == 'S3'"
                    - fieldPath: .azure
                      message: >-
                        azure does not fit the provider; set azure.accountName for the provider Azure,
                        and for no other
                      rule: has(self.azure) == (has(self.provider) && self.provider == 'Azure')
                    - fieldPath: .credentials
                      message: >-
                        two Secrets are named; remove either credentials or
                        endpoint.credentialsSecretName
                      rule: "!has(self.credentials) || !has(self.endpoint) || !has(self.endpoint.credentialsSecretName)"
                  zone:
                    description: >-
                      zone is the zone in which each new preview runs its one member. By default,
                      previews run on any node.
                    maxLength: 63
                    minLength: 1
                    type: string
                required:
                - runtimeImage
                - serviceAccountName
                - storage
                - routing
                type: object
                x-kubernetes-validations:
                - fieldPath: .zone
                  message: >-
                    the zone is outside storage.region; name a zone of the bucket's AWS region,
                    such as us-east-1a
                  rule: "!has(self.zone) || has(self.storage.endpoint) || (has(self.storage.provider) && self.storage.provider != 'S3') || !has(self.storage.region) || self.zone.startsWith(self.storage.region + '-') || (self.zone.startsWith(self.storage.region) && size(self.zone) == size(self.storage.region) + 1 && self.zone.matches('.*[a-z]$'))"
              priorityClassName:
                description: >-
                  priorityClassName names the members' PriorityClass, which cannot be a system
                  class. A change restarts the members one by one.
                maxLength: 253
                minLength: 1
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
              profile:
                description: >-
                  profile selects where a member keeps its working data. Bucket uses temporary
                  disk space. PersistentFleet uses a volume that outlives restarts. The profile is
                  fixed at creation.
                enum:
                - Bucket
                - PersistentFleet
                type: string
              replicas:
                default: 3
                description: >-
                  replicas is the number of members to run, at least one for each zone.
                  Autoscaling may run another number, but the operator never edits this field.
                format: int32
                maximum: 100
                minimum: 1
                type: integer
              routing:
                description: routing publishes the application under host names. A change restarts no member.
                properties:
                  gateway:
                    description: >-
                      gateway routes requests through an HTTPRoute. The Gateway's listener holds the
                      certificate. Set either gateway or ingress.
                    properties:
                      name:
                        description: name is the name of an existing Gateway.
                        maxLength: 253
                        minLength: 1
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                      namespace:
                        description: namespace is the Gateway's namespace. The default is the fleet's namespace.
                        maxLength: 63
                        minLength: 1
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        type: string
                      sectionName:
                        description: >-
                          sectionName names the Gateway's listener to attach to. By default the route
                          attaches to every listener that accepts it.
                        maxLength: 253
                        minLength: 1
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                    required:
                    - name
                    type: object
                  hostnames:
                    description: hostnames lists the host names that are routed to the fleet.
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
                    description: ingress routes requests through an Ingress. Set either ingress or gateway.
                    properties:
                      annotations:
                        additionalProperties:
                          maxLength: 4096
                          type: string
                        description: >-
                          annotations are added to the Ingress. Anyone who may set them can reconfigure
                          the ingress controller.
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
                        description: className names an installed IngressClass.
                        maxLength: 253
                        minLength: 1
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                      tlsSecretName:
                        description: >-
                          tlsSecretName names a TLS Secret in the fleet's namespace. Its certificate must
                          cover every host name.
                        maxLength: 253
                        minLength: 1
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                    required:
                    - className
                    type: object
                  source:
                    description: >-
                      source selects the proxies or load balancers that may send requests to the
                      members. The proxies are not always the Pods of the gateway or ingress controller.
                    properties:
                      cidrs:
                        description: >-
                          cidrs lists the networks that may reach port 8080, for a load balancer that is
                          not a Pod or a proxy on the host's network. Include the addresses that its health
                          checks come from.
                        items:
                          maxLength: 49
                          type: string
                        maxItems: 16
                        minItems: 1
                        type: array
                        x-kubernetes-list-type: set
                      namespace:
                        description: namespace is the namespace of the proxy Pods. Set it together with podLabels.
                        maxLength: 63
                        minLength: 1
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        type: string
                      podLabels:
                        additionalProperties:
                          type: string
                        description: >-
                          podLabels selects the proxy Pods that may reach port 8080. Set it together with
                          namespace.
                        maxProperties: 16
                        minProperties: 1
                        type: object
                    type: object
                    x-kubernetes-validations:
                    - message: >-
                        the source selects nothing; set both namespace and podLabels for proxy Pods, or
                        cidrs for a load balancer
                      rule: >-
                        has(self.__namespace__) == has(self.podLabels) && (has(self.podLabels) ||
                        has(self.cidrs))
                  timeoutSeconds:
                    description: >-
                      timeoutSeconds is how long the route waits for an answer. It applies to an
                      HTTPRoute, and to an Ingress whose class has nginx in its name. By default, the
                      gateway or ingress controller decides.
                    format: int32
                    maximum: 86400
                    minimum: 1
                    type: integer
                required:
                - hostnames
                - source
                type: object
                x-kubernetes-validations:
                - message: a route needs one kind; set either gateway or ingress
                  rule: has(self.gateway) != has(self.ingress)
              runtimeClassName:
                description: >-
                  runtimeClassName names the members' RuntimeClass. A change restarts the members
                  one by one.
                maxLength: 253
                minLength: 1
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
              runtimeImage:
                description: >-
                  runtimeImage is the celld image, pinned by digest. A tag before the digest lets
                  validation check the spec against that version. The image has no default, and no
                  member starts without it.
                pattern: >-
                  ^([a-z0-9]+([.-][a-z0-9]+)*|localhost)(:[0-9]{1,5})?(/[a-z0-9]+(([._]|__|-+)[a-z0-9]+)*)+(:[A-Za-z0-9_][A-Za-z0-9_.-]{0,127})?@sha256:[a-f0-9]{64}$
                type: string
              serviceAccountName:
                description: >-
                  serviceAccountName names the members' ServiceAccount, which must exist in the
                  fleet's namespace and have access to the bucket. A change restarts the members one
                  by one.
                maxLength: 253
                minLength: 1
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
              storage:
                description: >-
                  storage sets the fleet's bucket and the members' disks. Only sizeGiB and
                  scratch can change after creation.
                properties:
                  azure:
                    description: azure names the storage account, for the provider Azure.
                    properties:
                      accountName:
                        description: accountName is the name of the storage account that holds the container.
                        maxLength: 24
                        minLength: 3
                        pattern: ^[a-z0-9]+$
                        type: string
                    required:
                    - accountName
                    type: object
                  bucket:
                    description: >-
                      bucket names an existing bucket, or for Azure a container. The operator
                      reserves the bucket, or the prefix in it, for this fleet. The reservation outlives the
                      fleet.
                    maxLength: 222
                    minLength: 3
                    pattern: ^[a-z0-9][a-z0-9._-]*[a-z0-9]$
                    type: string
                  credentials:
                    description: >-
                      credentials names a Secret with the store's keys. Without it, members use the
                      cloud's workload identity.
                    properties:
                      secretName:
                        description: >-
                          secretName names a Secret in the fleet's namespace. For S3, the Secret has the
                          keys AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and may have AWS_SESSION_TOKEN.
                          For GCS, it has GOOGLE_SERVICE_ACCOUNT_KEY. For Azure, it has
                          AZURE_STORAGE_ACCOUNT_KEY. The operator never reads the Secret.
                        maxLength: 253
                        minLength: 1
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                    required:
                    - secretName
                    type: object
                  endpoint:
                    description: endpoint selects an S3-compatible store in place of AWS S3.
                    properties:
                      ca:
                        description: >-
                          ca selects the certificate of the private CA that signed the store's
                          certificate.
                        properties:
                          configMapName:
                            description: >-
                              configMapName names a ConfigMap in the fleet's namespace that holds the
                              certificates. Set either configMapName or secretName.
                            maxLength: 253
                            minLength: 1
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                          key:
                            description: key selects the entry that holds the certificates. The default is ca.crt.
                            maxLength: 253
                            minLength: 1
                            pattern: ^[-._a-zA-Z0-9]+$
                            type: string
                          secretName:
                            description: >-
                              secretName names a Secret in the fleet's namespace that holds the certificates.
                              Members see only the selected key. Set either secretName or configMapName.
                            maxLength: 253
                            minLength: 1
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                        type: object
                        x-kubernetes-validations:
                        - message: the certificates need one source; set either configMapName or secretName
                          rule: has(self.configMapName) != has(self.secretName)
                      credentialsSecretName:
                        description: >-
                          credentialsSecretName names a Secret in the fleet's namespace with the keys
                          accessKeyId and secretAccessKey. For a Secret with the usual AWS keys, set
                          credentials.secretName instead.
                        maxLength: 253
                        minLength: 1
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                      egress:
                        description: >-
                          egress lets members reach the store through the NetworkPolicy, on the port of
                          the URL. A store on port 443 needs no egress. A cidr may be a whole network.
                        properties:
                          cidr:
                            description: >-
                              cidr is the destination's address with a prefix length, such as 10.0.0.5/32.
                              Set either cidr or podLabels.
                            type: string
                          namespace:
                            description: >-
                              namespace is the namespace of the Pods that podLabels selects. The default is
                              the fleet's namespace.
                            type: string
                          podLabels:
                            additionalProperties:
                              type: string
                            description: podLabels selects the destination's Pods. Set either podLabels or cidr.
                            minProperties: 1
                            type: object
                        type: object
                        x-kubernetes-validations:
                        - message: the rule needs one destination; set either cidr or podLabels
                          rule: has(self.cidr) != has(self.podLabels)
                      url:
                        description: >-
                          url is the store's scheme, host and optional port. With http, traffic is not
                          encrypted.
                        maxLength: 512
                        pattern: ^https?://[^/?#@]+/?$
                        type: string
                    required:
                    - url
                    type: object
                    x-kubernetes-validations:
                    - fieldPath: .ca
                      message: a CA has no effect on an http URL; use https, or remove ca
                      rule: "!has(self.ca) || self.url.startsWith('https://')"
                  initialization:
                    description: >-
                      initialization requests a seed, which copies cells into the fleet before its
                      first member starts. Only a preview's fleet may set it.
                    properties:
                      deadline:
                        description: deadline is the time by which the executor must have stopped.
                        format: date-time
                        type: string
                      executor:
                        description: executor names the program that may copy the cells.
                        maxLength: 63
                        minLength: 1
                        type: string
                      selection:
                        description: >-
                          selection sets which cells are copied. Each cell's copy is consistent, but the
                          copies are not all from the same instant.
                        properties:
                          alarms:
                            default: Clear
                            description: >-
                              alarms sets what happens to the copied cells' alarms. Clear drops them.
                              Preserve lets them fire in the preview.
                            enum:
                            - Clear
                            - Preserve
                            type: string
                          objects:
                            description: objects lists the cells to copy.
                            items:
                              description: Each entry identifies one cell to copy.
                              properties:
                                class:
                                  description: class is the cell's Durable Object class.
                                  maxLength: 128
                                  minLength: 1
                                  pattern: ^[A-Za-z0-9_$.-]+$
                                  type: string
                                id:
                                  description: id is the cell's ID, not the name from which the ID was derived.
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
                            description: >-
                              source names the fleet to copy from, by its entry in the parent fleet's
                              previews.seeding.sources.
                            maxLength: 63
                            minLength: 1
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                            type: string
                        required:
                        - source
                        - objects
                        type: object
                      sourceFleet:
                        description: sourceFleet identifies the fleet to copy cells from.
                        properties:
                          name:
                            description: name is the source fleet's name.
                            maxLength: 40
                            minLength: 1
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                            type: string
                          namespace:
                            description: namespace is the source fleet's namespace.
                            maxLength: 63
                            minLength: 1
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                            type: string
                          uid:
                            description: >-
                              uid is the source fleet's UID, so that a new fleet of the same name cannot be
                              copied.
                            maxLength: 64
                            minLength: 1
                            type: string
                        required:
                        - namespace
                        - name
                        - uid
                        type: object
                      target:
                        description: target identifies the preview to copy cells into.
                        properties:
                          fleetName:
                            description: fleetName is the name of the preview's own fleet.
                            maxLength: 40
                            minLength: 1
                            type: string
                          previewFleetRef:
                            description: previewFleetRef identifies the preview's parent fleet.
                            properties:
                              name:
                                description: name is the name of the parent fleet, which is in the same namespace.
                                maxLength: 253
                                minLength: 1
                                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                type: string
                              uid:
                                description: >-
                                  uid is the parent fleet's UID, so that a new fleet of the same name does not
                                  inherit the pool.
                                maxLength: 64
                                minLength: 1
                                type: string
                            required:
                            - name
                            - uid
                            type: object
                          previewName:
                            description: previewName is the name of the preview that receives the cells.
                            maxLength: 253
                            minLength: 1
                            type: string
                          previewUID:
                            description: previewUID is the UID of the preview that receives the cells.
                            maxLength: 64
                            minLength: 1
                            type: string
                          storageURL:
                            description: storageURL is the bucket and prefix that receive the cells.
                            maxLength: 484
                            pattern: ^(s3|gs|az)://[a-z0-9._-]+/[A-Za-z0-9_./-]+$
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
                    description: >-
                      prefix is the path in the bucket under which the fleet keeps everything, such
                      as shop or team/shop. Fleets whose prefixes do not overlap can share a bucket. By
                      default the fleet has the whole bucket.
                    maxLength: 256
                    minLength: 1
                    pattern: ^[A-Za-z0-9_-][A-Za-z0-9_.-]*(/[A-Za-z0-9_-][A-Za-z0-9_.-]*)*$
                    type: string
                  previewFleetRef:
                    description: >-
                      previewFleetRef names the parent fleet whose pool owns the bucket. Only a
                      preview's fleet sets it.
                    properties:
                      name:
                        description: name is the name of the parent fleet, which is in the same namespace.
                        maxLength: 253
                        minLength: 1
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                      uid:
                        description: >-
                          uid is the parent fleet's UID, so that a new fleet of the same name does not
                          inherit the pool.
                        maxLength: 64
                        minLength: 1
                        type: string
                    required:
                    - name
                    - uid
                    type: object
                  provider:
                    description: "provider selects the store's API: S3, which is the default, GCS or Azure."
                    enum:
                    - S3
                    - GCS
                    - Azure
                    type: string
                  region:
                    description: >-
                      region is the bucket's region. Plain AWS S3 needs it, other S3-compatible
                      stores may, and GCS and Azure do not.
                    maxLength: 63
                    pattern: ^[A-Za-z0-9][A-Za-z0-9_.-]*$
                    type: string
                  scratch:
                    description: >-
                      scratch sets a request and a limit for a Bucket fleet's temporary disk space,
                      in place of sizeGiB.
                    properties:
                      limit:
                        description: limit is the temporary disk space above which a member is evicted.
                        maxLength: 32
                        pattern: ^[0-9]+(\.[0-9]+)?(Ki|Mi|Gi|Ti|K|M|G|T)?$
                        type: string
                      request:
                        description: request is the temporary disk space that the scheduler reserves for each member.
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
                    description: "sizeGiB is the size of each member's disk: a volume for a PersistentFleet, or temporary space for a Bucket fleet. A PersistentFleet's size can only rise, and the operator then expands its claims. A change restarts a Bucket fleet's members one by one."
                    format: int32
                    maximum: 16384
                    minimum: 1
                    type: integer
                  storageClassName:
                    description: >-
                      storageClassName names the CSI StorageClass of a PersistentFleet's claims. The
                      class needs volumeBindingMode WaitForFirstConsumer. Give it reclaimPolicy Retain,
                      so that a volume outlives a deleted claim. Claims are kept across restarts and
                      scale-in. Deleting the fleet deletes them only if the bucket is known to have
                      every write.
                    maxLength: 253
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                required:
                - bucket
                type: object
                x-kubernetes-validations:
                - fieldPath: .region
                  message: AWS S3 needs a region; set region, or for another store set endpoint or provider
                  rule: >-
                    has(self.region) || has(self.endpoint) || (has(self.provider) && self.provider
                    != 'S3')
                - fieldPath: .endpoint
                  message: celld takes an endpoint only for the provider S3; remove endpoint
                  rule: "!has(self.endpoint) || !has(self.provider) || self.provider == 'S3'"
                - fieldPath: .azure
                  message: >-
                    azure does not fit the provider; set azure.accountName for the provider Azure,
                    and for no other
                  rule: has(self.azure) == (has(self.provider) && self.provider == 'Azure')
                - fieldPath: .credentials
                  message: >-
                    two Secrets are named; remove either credentials or
                    endpoint.credentialsSecretName
                  rule: "!has(self.credentials) || !has(self.endpoint) || !has(self.endpoint.credentialsSecretName)"
                - fieldPath: .prefix
                  message: a fleet in a preview pool needs a prefix; set prefix, or remove previewFleetRef
                  rule: has(self.prefix) || !has(self.previewFleetRef)
                - fieldPath: .initialization
                  message: >-
                    only a fleet in a preview pool can be seeded; remove initialization, or set
                    previewFleetRef
                  rule: "!has(self.initialization) || has(self.previewFleetRef)"
              telemetry:
                description: >-
                  telemetry sends the members' traces and logs to an OTLP collector. A change
                  restarts the members one by one.
                properties:
                  collectorURL:
                    description: collectorURL is the OTLP collector's base URL, without /v1/traces or /v1/logs.
                    pattern: ^https?://[^/?#@]+(/[^?#]*)?$
                    type: string
                  egress:
                    description: >-
                      egress lets members reach the collector through the NetworkPolicy. A cidr must
                      be a single address.
                    properties:
                      cidr:
                        description: >-
                          cidr is the destination's address with a prefix length, such as 10.0.0.5/32.
                          Set either cidr or podLabels.
                        type: string
                      namespace:
                        description: >-
                          namespace is the namespace of the Pods that podLabels selects. The default is
                          the fleet's namespace.
                        type: string
                      podLabels:
                        additionalProperties:
                          type: string
                        description: podLabels selects the destination's Pods. Set either podLabels or cidr.
                        minProperties: 1
                        type: object
                    type: object
                    x-kubernetes-validations:
                    - message: the rule needs one destination; set either cidr or podLabels
                      rule: has(self.cidr) != has(self.podLabels)
                  flushBytes:
                    description: flushBytes is the size at which a batch of telemetry is sent without waiting.
                    format: int64
                    minimum: 1
                    type: integer
                  flushMilliseconds:
                    description: flushMilliseconds is the longest wait between two batches of telemetry.
                    format: int64
                    minimum: 1
                    type: integer
                  headersSecretKeyRef:
                    description: >-
                      headersSecretKeyRef selects a Secret key that holds the headers to send to the
                      collector, separated by commas.
                    properties:
                      key:
                        description: key selects the entry of the Secret that holds the headers.
                        pattern: ^[-._a-zA-Z0-9]+$
                        type: string
                      name:
                        description: name is the name of a Secret in the fleet's namespace.
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                    required:
                    - name
                    - key
                    type: object
                  sampler:
                    description: sampler selects the OpenTelemetry trace sampler.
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
                      samplerArg is the share of traces to keep, from "0" to "1". The samplers
                      traceidratio and parentbased_traceidratio require it, and no other sampler accepts it.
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
              tolerations:
                description: >-
                  tolerations lists the taints that members tolerate. A change restarts the
                  members one by one.
                items:
                  description: Each entry lets members run on nodes that have one taint.
                  properties:
                    effect:
                      description: effect is the taint's effect. By default, the toleration matches every effect.
                      enum:
                      - NoSchedule
                      - PreferNoSchedule
                      - NoExecute
                      type: string
                    key:
                      description: >-
                        key is the taint's key. Keys under node.kubernetes.io are refused, as they
                        could keep a member on a dead node.
                      maxLength: 317
                      pattern: >-
                        ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                      type: string
                    operator:
                      description: >-
                        operator is Equal, the default, to match the taint's value, or Exists to match
                        any value.
                      enum:
                      - Equal
                      - Exists
                      type: string
                    tolerationSeconds:
                      description: >-
                        tolerationSeconds is how long a member stays on a node after the node gets a
                        NoExecute taint. By default, the member stays.
                      format: int64
                      type: integer
                    value:
                      description: value is the taint's value, for the operator Equal.
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                      type: string
                  required:
                  - key
                  type: object
                maxItems: 16
                type: array
            required:
            - profile
            - serviceAccountName
            - storage
            type: object
            x-kubernetes-validations:
            - fieldPath: .previews
              message: >-
                a pool cannot be removed, and its storage, serviceAccountName and seeding
                cannot change; restore the earlier value
              rule: "!has(oldSelf.previews) || (has(self.previews) && (has(self.previews.storage) ? has(oldSelf.previews.storage) && self.previews.storage == oldSelf.previews.storage : !has(oldSelf.previews.storage)) && (has(self.previews.serviceAccountName) ? has(oldSelf.previews.serviceAccountName) && self.previews.serviceAccountName == oldSelf.previews.serviceAccountName : !has(oldSelf.previews.serviceAccountName)) && (has(self.previews.seeding) ? has(oldSelf.previews.seeding) && self.previews.seeding == oldSelf.previews.seeding : !has(oldSelf.previews.seeding)))"
            - fieldPath: .profile
              message: >-
                profile cannot change after creation; restore the earlier value, or create
                another fleet
              rule: self.profile == oldSelf.profile
            - fieldPath: .bucketWorkload
              message: >-
                bucketWorkload cannot change after creation; restore the earlier value, or
                create another fleet
              rule: self.bucketWorkload == oldSelf.bucketWorkload
            - fieldPath: .storage
              message: >-
                only sizeGiB and scratch can change in storage; restore the earlier value. For
                another storageClassName, delete the fleet, create it again and run
                `celld-operator rebind`
              rule: "(has(self.storage.provider) ? has(oldSelf.storage.provider) && self.storage.provider == oldSelf.storage.provider : !has(oldSelf.storage.provider)) && (has(self.storage.bucket) ? has(oldSelf.storage.bucket) && self.storage.bucket == oldSelf.storage.bucket : !has(oldSelf.storage.bucket)) && (has(self.storage.prefix) ? has(oldSelf.storage.prefix) && self.storage.prefix == oldSelf.storage.prefix : !has(oldSelf.storage.prefix)) && (has(self.storage.region) ? has(oldSelf.storage.region) && self.storage.region == oldSelf.storage.region : !has(oldSelf.storage.region)) && (has(self.storage.endpoint) ? has(oldSelf.storage.endpoint) && self.storage.endpoint == oldSelf.storage.endpoint : !has(oldSelf.storage.endpoint)) && (has(self.storage.azure) ? has(oldSelf.storage.azure) && self.storage.azure == oldSelf.storage.azure : !has(oldSelf.storage.azure)) && (has(self.storage.credentials) ? has(oldSelf.storage.credentials) && self.storage.credentials == oldSelf.storage.credentials : !has(oldSelf.storage.credentials)) && (has(self.storage.storageClassName) ? has(oldSelf.storage.storageClassName) && self.storage.storageClassName == oldSelf.storage.storageClassName : !has(oldSelf.storage.storageClassName)) && (has(self.storage.previewFleetRef) ? has(oldSelf.storage.previewFleetRef) && self.storage.previewFleetRef == oldSelf.storage.previewFleetRef : !has(oldSelf.storage.previewFleetRef)) && (has(self.storage.initialization) ? has(oldSelf.storage.initialization) && self.storage.initialization == oldSelf.storage.initialization : !has(oldSelf.storage.initialization))"
            - fieldPath: .storage.sizeGiB
              message: >-
                a volume cannot shrink; restore the earlier value, or delete the fleet, create
                it again and run `celld-operator rebind`
              rule: self.profile == 'Bucket' || self.storage.sizeGiB >= oldSelf.storage.sizeGiB
            - fieldPath: .placement
              message: >-
                the placement of a PersistentFleet cannot change, because its volumes stay in
                their zones; restore the earlier value, or delete the fleet, create it again and
                run `celld-operator rebind`
              rule: "self.profile == 'Bucket' || (has(self.placement) ? has(oldSelf.placement) && self.placement == oldSelf.placement : !has(oldSelf.placement))"
            - fieldPath: .previews.storage.bucket
              message: >-
                previews would share the fleet's own bucket; give them another bucket, or give
                both a prefix
              rule: "!has(self.previews) || self.previews.storage.bucket != self.storage.bucket || (has(self.storage.prefix) && has(self.previews.storage.prefix)) || has(self.storage.endpoint) || (has(self.storage.provider) && self.storage.provider != 'S3') || (has(self.previews.storage.endpoint) ? !has(self.previews.storage.endpoint.credentialsSecretName) : has(self.previews.storage.endpoint) || (has(self.previews.storage.provider) && self.previews.storage.provider != 'S3'))"
            - fieldPath: .export.bucket.name
              message: the export would be written to the bucket of the previews; name another bucket
              rule: "!has(self.previews) || !has(self.export) || !has(self.export.bucket) || !has(self.export.bucket.name) || self.export.bucket.name != self.previews.storage.bucket"
            - fieldPath: .storage
              message: >-
                previewFleetRef and scratch apply to the Bucket profile only; remove them, or
                use profile Bucket
              rule: >-
                self.profile == 'Bucket' || (!has(self.storage.previewFleetRef) &&
                !has(self.storage.scratch))
            - fieldPath: .bucketWorkload
              message: >-
                Ordered is a layout of the Bucket profile; remove bucketWorkload, or use
                profile Bucket
              rule: self.bucketWorkload != 'Ordered' || self.profile == 'Bucket'
            - fieldPath: .placement.azCount
              message: >-
                azCount differs from the number of zones; leave it out, or set it to the length
                of zones
              rule: "!has(self.placement) || !has(self.placement.azCount) || (has(self.placement.zones) && self.placement.azCount == size(self.placement.zones))"
            - fieldPath: .replicas
              message: >-
                there are fewer replicas than zones; raise replicas to the number of zones or
                more
              rule: "!has(self.placement) || !has(self.placement.zones) || self.replicas >= size(self.placement.zones)"
            - fieldPath: .storage.storageClassName
              message: >-
                storageClassName does not fit the profile; set it for PersistentFleet and leave
                it out for Bucket
              rule: "self.profile == 'PersistentFleet' ? has(self.storage.storageClassName) && size(self.storage.storageClassName) > 0 : !has(self.storage.storageClassName)"
            - fieldPath: .placement.zones
              message: >-
                a zone is outside storage.region; name zones of the bucket's AWS region, such
                as us-east-1a
              rule: "!has(self.placement) || !has(self.placement.zones) || has(self.storage.endpoint) || (has(self.storage.provider) && self.storage.provider != 'S3') || !has(self.storage.region) || self.placement.zones.all(z, z.startsWith(self.storage.region + '-') || (z.startsWith(self.storage.region) && size(z) == size(self.storage.region) + 1 && z.matches('.*[a-z]$')))"
            - fieldPath: .capacity.minReplicas
              message: minReplicas would leave a zone empty; raise it to the number of zones or more
              rule: "!has(self.capacity) || !has(self.placement) || !has(self.placement.zones) || self.capacity.minReplicas >= size(self.placement.zones)"
          status:
            description: status is the state of the fleet as the operator last saw it.
            properties:
              application:
                description: >-
                  application reports the versions of the application that the members run. It
                  has no effect on readiness.
                properties:
                  expectedNodes:
                    description: expectedNodes is the number of members that the fleet should have.
                    format: int32
                    type: integer
                  nodes:
                    description: nodes lists what each member reported about the application.
                    items:
                      description: Each entry holds what one member reported about the application.
                      properties:
                        name:
                          description: name is the name of the member's Pod.
                          maxLength: 253
                          type: string
                        reason:
                          description: "reason is the state of the member's application: Converged, CellsTransitioning, Unavailable, Unsupported or StaleOrIncomplete."
                          maxLength: 64
                          type: string
                        runtimeGeneration:
                          description: >-
                            runtimeGeneration identifies the member's celld process, and changes each time
                            celld starts.
                          maxLength: 128
                          type: string
                        uid:
                          description: uid is the UID of the member's Pod.
                          maxLength: 128
                          type: string
                        version:
                          description: version is the version of the application that the member runs.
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
                    description: observedAt is when the members were asked for the versions that are shown.
                    format: date-time
                    type: string
                  observedNodes:
                    description: observedNodes is the number of members that reported a version.
                    format: int32
                    type: integer
                  observedVersion:
                    description: >-
                      observedVersion is the application's version. It is set only if every member
                      reported the same version.
                    properties:
                      prefix:
                        description: prefix is the location of the application's build in the bucket.
                        maxLength: 1024
                        type: string
                      version:
                        description: version is the content hash of the application's build.
                        maxLength: 256
                        type: string
                    required:
                    - version
                    - prefix
                    type: object
                  pendingCells:
                    description: >-
                      pendingCells is the number of cells that still run older code, on the members
                      that reported.
                    format: int64
                    type: integer
                  swappingCells:
                    description: >-
                      swappingCells is the number of cells that are moving to new code, on the
                      members that reported.
                    format: int64
                    type: integer
                  unavailableNodes:
                    description: >-
                      unavailableNodes is the number of members that are missing or did not report a
                      version.
                    format: int32
                    type: integer
                  versions:
                    description: versions lists each version of the application that a member reported.
                    items:
                      description: Each entry counts the members that run one version of the application.
                      properties:
                        nodes:
                          description: nodes is the number of members that run this version.
                          format: int32
                          type: integer
                        prefix:
                          description: prefix is the location of the application's build in the bucket.
                          maxLength: 1024
                          type: string
                        version:
                          description: version is the content hash of the application's build.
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
                description: appliedReplicas is the replica count on the fleet's Deployment or StatefulSet.
                format: int32
                type: integer
              blockedSince:
                description: blockedSince is when the Blocked condition turned True, in RFC 3339.
                type: string
              capacity:
                description: >-
                  capacity reports the latest decision about the number of members, if the fleet
                  has spec.capacity.
                properties:
                  coveredReplicas:
                    description: >-
                      coveredReplicas is the number of members with fresh samples from both celld and
                      Metrics Server.
                    format: int32
                    type: integer
                  desiredReplicas:
                    description: >-
                      desiredReplicas is the recommended number of members, whether or not it is
                      applied.
                    format: int32
                    type: integer
                  message:
                    description: message explains the capacity decision.
                    type: string
                  mode:
                    description: mode is the spec.capacity.mode under which the decision was made.
                    type: string
                  pendingReplicas:
                    description: >-
                      pendingReplicas is the number of members that were requested, but are not Ready
                      or do not report their load.
                    format: int32
                    type: integer
                  reason:
                    description: reason says in one word why the capacity decision was made.
                    type: string
                  usefulReplicas:
                    description: usefulReplicas is the number of members that are Ready and report their load.
                    format: int32
                    type: integer
                type: object
              conditions:
                description: conditions report the fleet's state and the reasons for it.
                items:
                  description: Each condition reports one aspect of the resource's state.
                  properties:
                    lastTransitionTime:
                      description: lastTransitionTime is when the condition's status last changed.
                      format: date-time
                      type: string
                    message:
                      description: message explains why the condition has its status.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: observedGeneration is the metadata.generation that the condition describes.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: reason says in one word why the condition has its status.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: "status says whether the condition holds: True, False or Unknown."
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type names the condition, such as Ready.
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
                description: desiredReplicas is the number of members that the fleet is moving toward.
                format: int32
                type: integer
              disks:
                description: >-
                  disks records the facts by which the operator decides whether it may delete a
                  PersistentFleet's disk.
                properties:
                  joiningMembers:
                    description: >-
                      joiningMembers lists the ordinals of the members that have not been Ready since
                      they were added. A scale-in does not wait for these members.
                    items:
                      format: int32
                      type: integer
                    type: array
                  lastReplacement:
                    description: >-
                      lastReplacement records when the operator last replaced a disk that still
                      existed. The operator replaces at most one such disk in 24 hours.
                    properties:
                      claimUID:
                        description: >-
                          claimUID is the UID of the replaced claim. The replacement counts only once
                          that claim is deleted.
                        type: string
                      member:
                        description: member names the member whose disk was replaced.
                        type: string
                      time:
                        description: time is when the disk was replaced, in RFC 3339.
                        type: string
                    required:
                    - member
                    - claimUID
                    - time
                    type: object
                  readyClaims:
                    description: >-
                      readyClaims lists the UIDs of the claims whose members have been Ready on
                      readyRevision.
                    items:
                      type: string
                    type: array
                  readyRevision:
                    description: readyRevision is the StatefulSet revision that readyClaims refers to.
                    type: string
                  state:
                    default: InUse
                    description: >-
                      state says what the disks may hold. Unused means that this fleet created the
                      claims and no member has been Ready. InUse means that the disks may hold writes
                      that the bucket lacks. Stopping means that the fleet is being deleted and every
                      member was Ready. Uploaded means that every member then stopped cleanly. Deleting the
                      fleet deletes only Unused and Uploaded disks.
                    enum:
                    - Unused
                    - InUse
                    - Stopping
                    - Uploaded
                    type: string
                  stoppingMembers:
                    description: >-
                      stoppingMembers is the number of members that must stop cleanly for the state
                      to go from Stopping to Uploaded.
                    format: int32
                    type: integer
                type: object
              joiningReplicas:
                description: >-
                  joiningReplicas is the number of the fleet's Pods that are neither Ready nor
                  terminating.
                format: int32
                type: integer
              labelSelector:
                description: labelSelector selects the fleet's Pods, for /scale.
                type: string
              lastAppliedReplicas:
                description: >-
                  lastAppliedReplicas is set while the fleet's workload is missing or stopped. It
                  is the replica count that the workload had, and will start with again.
                format: int32
                type: integer
              lifecycle:
                description: lifecycle is always empty. It remains for clients of earlier releases.
                properties:
                  blocker:
                    description: blocker is never set.
                    type: string
                  deadline:
                    description: deadline is never set.
                    type: string
                  from:
                    description: from is never set.
                    format: int32
                    type: integer
                  lastCompletionAt:
                    description: lastCompletionAt is never set.
                    type: string
                  lastOutcome:
                    description: lastOutcome is never set.
                    type: string
                  operationID:
                    description: operationID is never set.
                    type: string
                  phase:
                    description: phase is never set.
                    type: string
                  requestID:
                    description: requestID is never set.
                    type: string
                  requestKind:
                    description: requestKind is never set.
                    type: string
                  stalled:
                    description: stalled is never set.
                    type: boolean
                  startedAt:
                    description: startedAt is never set.
                    type: string
                  targetGeneration:
                    description: targetGeneration is never set.
                    type: string
                  targetImage:
                    description: targetImage is never set.
                    type: string
                  targetPod:
                    description: targetPod is never set.
                    type: string
                  targetUID:
                    description: targetUID is never set.
                    type: string
                  to:
                    description: to is never set.
                    format: int32
                    type: integer
                type: object
              observedGeneration:
                description: >-
                  observedGeneration is the fleet's metadata.generation that this status
                  describes.
                format: int64
                type: integer
              observedReplicas:
                description: >-
                  observedReplicas is the number of the fleet's Pods that have not finished,
                  including terminating Pods.
                format: int32
                type: integer
              operator:
                description: >-
                  operator identifies the release of the operator that serves the fleet. No other
                  release writes to the fleet while this one has its permissions.
                properties:
                  namespace:
                    description: namespace is the namespace that the operator runs in.
                    type: string
                  serviceAccount:
                    description: serviceAccount is the name of the operator's ServiceAccount.
                    type: string
                required:
                - namespace
                - serviceAccount
                type: object
              policies:
                description: >-
                  policies lists the plugins that are bound to the fleet, in the order in which
                  they run.
                items:
                  description: Each entry reports on one plugin in one role.
                  properties:
                    digest:
                      description: >-
                        digest is the SHA-256 digest of the plugin's component. It is set once the
                        plugin is loaded.
                      type: string
                    message:
                      description: >-
                        message explains why the plugin has no effect on the fleet or only a partial
                        effect. It also lists the values that the guard accepts from the plugin only
                        because the fleet already runs with them.
                      type: string
                    name:
                      description: name is the plugin's name in the operator's configuration, or builtin.
                      type: string
                    role:
                      description: "role is the plugin's role: render, capacity, healing or validation."
                      type: string
                    state:
                      description: >-
                        state is Active if the plugin's results are used. A Waiting plugin has not been
                        rolled out to the fleet yet. An Idle plugin cannot affect a fleet with this
                        spec. An Unavailable plugin is not loaded. A Failed plugin returned no result. A
                        Refused plugin returned a result that the guard refused.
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
                description: readyReplicas is the number of Ready members.
                format: int32
                type: integer
              replicaObservationValid:
                description: >-
                  replicaObservationValid is true if the operator could list the fleet's Pods.
                  Otherwise a count of zero does not mean that there are no Pods.
                type: boolean
              replicas:
                description: >-
                  replicas is the count that /scale shows. It equals observedReplicas, but keeps
                  its last value while the operator cannot list the fleet's Pods.
                format: int32
                type: integer
              reservation:
                description: >-
                  reservation names the CelldStorageReservation that reserves the bucket, or a
                  prefix in it, for this fleet.
                type: string
              rollout:
                description: >-
                  rollout reports the fleet's progress in the rollout of the operator's
                  configuration.
                properties:
                  configuration:
                    description: >-
                      configuration identifies the operator configuration that the fleet was last
                      rendered with, even if the result has not been applied. If a new configuration
                      changes nothing for the fleet, this field is updated only with the next write of the
                      status.
                    type: string
                  message:
                    description: message explains why the fleet is Waiting, Skipped or Stalled.
                    type: string
                  reason:
                    description: reason says in one word why the fleet is Waiting, Skipped or Stalled.
                    type: string
                  record:
                    default: {}
                    description: >-
                      record is internal state that lets a rollout continue after the operator
                      restarts.
                    properties:
                      beganWithRevert:
                        description: >-
                          beganWithRevert is true if the fleet's last change returned it to its previous
                          render pipeline while it was Ready.
                        type: boolean
                      changed:
                        description: changed is true if the change in progress updates the fleet's objects.
                        type: boolean
                      checked:
                        additionalProperties:
                          type: string
                        description: >-
                          checked has a digest for each object that was last found to match its
                          rendering. After a restart, the operator does not compare such an object again until the
                          object or its rendering changes.
                        type: object
                      deciders:
                        description: deciders is a digest of the capacity and healing plugins that serve the fleet.
                        type: string
                      edited:
                        description: edited is true if the pending change includes an edit to the fleet's spec.
                        type: boolean
                      generation:
                        description: generation is the fleet's metadata.generation when record.spec was computed.
                        format: int64
                        type: integer
                      movedToEarlierWave:
                        description: >-
                          movedToEarlierWave is true if the fleet has been moved to an earlier wave,
                          because every fleet of that wave was skipped.
                        type: boolean
                      namespaceLabels:
                        description: >-
                          namespaceLabels is a digest of the bindings that matched the fleet by the
                          labels of its namespace when the fleet was last rendered.
                        type: string
                      objects:
                        description: >-
                          objects is a digest of the rendered objects that the fleet last took. The fleet
                          has taken them once the rollout allowed the update, even if the API server then
                          refused it.
                        type: string
                      operator:
                        description: >-
                          operator is a digest of the operator's version and flags when the fleet was
                          last rendered.
                        type: string
                      pending:
                        description: >-
                          pending is a digest of the rendered objects that wait to be applied to the
                          fleet.
                        type: string
                      previous:
                        description: >-
                          previous is a digest of the render pipeline that the fleet used before its
                          current one.
                        type: string
                      previousDeciders:
                        description: >-
                          previousDeciders is a digest of the capacity and healing plugins that served
                          the fleet before its current ones.
                        type: string
                      previousObjects:
                        description: >-
                          previousObjects is a digest of the objects that the fleet had under its
                          previous render pipeline.
                        type: string
                      proven:
                        description: >-
                          proven is true once every member has been Ready under the fleet's current
                          render pipeline.
                        type: boolean
                      readyCondition:
                        description: >-
                          readyCondition is a digest of the Ready condition that was written with this
                          record. If the condition differs, another operator has served the fleet since, and
                          this record is out of date.
                        type: string
                      renderFailedUnder:
                        description: >-
                          renderFailedUnder identifies the latest operator configuration, if the fleet
                          could not be rendered with it.
                        type: string
                      renderer:
                        description: >-
                          renderer is a digest of the render pipeline that produced the fleet's applied
                          objects.
                        type: string
                      reverts:
                        description: >-
                          reverts is true if the pending change returns the fleet to its previous render
                          pipeline.
                        type: boolean
                      spec:
                        description: >-
                          spec is a digest of the fleet's spec when the applied or pending objects were
                          rendered. It leaves out replicas, capacity and maintenance.paused.
                        type: string
                      swapped:
                        description: >-
                          swapped is true if the change in progress replaces the fleet's capacity or
                          healing plugin.
                        type: boolean
                      template:
                        description: template is a digest of the Pod template that was last applied to the fleet.
                        type: string
                    type: object
                  since:
                    description: since is when the fleet's current change or soak began, in RFC 3339.
                    type: string
                  state:
                    description: >-
                      state is the fleet's state in the rollout. A Current fleet has no pending
                      change. A Waiting fleet may not start its change yet. A Skipped fleet cannot apply its
                      change now. A Rolling fleet is applying its change. A Soaking fleet has applied
                      it, and later waves wait. A Stalled fleet missed the deadline and halts the
                      rollout. A Recovering fleet had stalled and is applying another change.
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
                    description: wave names the fleet's wave, if the operator's configuration has waves.
                    type: string
                required:
                - state
                type: object
              runtimeImage:
                description: >-
                  runtimeImage is the celld image in the workload's Pod template. During a
                  rolling restart, some members still run the image from before. The field keeps its
                  value while the workload is missing.
                type: string
              shadows:
                description: >-
                  shadows reports on the fleet's shadow plugins, whose results are compared but
                  never applied.
                items:
                  description: Each entry compares the shadow plugins of one role with the plugins in use.
                  properties:
                    message:
                      description: >-
                        message explains how the shadow plugin's result differs, or why there is no
                        comparison.
                      type: string
                    name:
                      description: >-
                        name is the shadow plugin's name in the operator's configuration. Several names
                        are joined by commas.
                      type: string
                    role:
                      description: "role is the shadow plugin's role: render, capacity, healing or validation."
                      type: string
                    state:
                      description: >-
                        state says whether the shadow plugin Agrees or Disagrees with the plugin in
                        use. Failed means that the shadow plugin is not loaded, returned no result or was
                        refused by the guard. Idle means that there is nothing to compare.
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
                description: terminatingReplicas is the number of the fleet's Pods that are being deleted.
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
