# Generated from plugins/api by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
  name: celldstoragereservations.celld.eric.dev
spec:
  group: celld.eric.dev
  names:
    kind: CelldStorageReservation
    listKind: CelldStorageReservationList
    plural: celldstoragereservations
    singular: celldstoragereservation
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.bucket
      name: Bucket
      type: string
    - jsonPath: .spec.prefix
      name: Prefix
      type: string
    - jsonPath: .spec.endpoint
      name: Endpoint
      type: string
    - jsonPath: .spec.fleetNamespace
      name: Namespace
      type: string
    - jsonPath: .spec.fleetName
      name: Fleet
      type: string
    - jsonPath: .spec.ownerKind
      name: Owner-Kind
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          A CelldStorageReservation reserves a bucket of one store, or a prefix in it,
          for one fleet or preview pool. The operator creates reservations and never deletes
          them. A reservation with an empty fleetUID is a placeholder, which reserves
          nothing. It decides which of two simultaneous requests for a bucket wins.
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
            description: >-
              spec says which storage is reserved, and for which fleet. Only the spec of a
              placeholder can change.
            properties:
              bucket:
                description: bucket names the bucket that is reserved, or that holds the reserved prefix.
                type: string
              endpoint:
                description: >-
                  endpoint is the URL of the store that holds the bucket. It is unset for plain
                  AWS S3.
                type: string
              fleetName:
                description: fleetName is the name of the fleet that owns the reservation.
                type: string
              fleetNamespace:
                description: fleetNamespace is the namespace of the fleet that owns the reservation.
                type: string
              fleetUID:
                description: fleetUID is the UID of the fleet that owns the reservation.
                type: string
              initialReplicas:
                description: initialReplicas is the fleet's spec.replicas when the reservation was made.
                format: int32
                maximum: 100
                minimum: 1
                type: integer
              initialization:
                description: >-
                  initialization requests the seed that must be imported before the fleet's first
                  member starts.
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
              ownerKind:
                description: >-
                  ownerKind is FleetPreviews if the bucket is reserved for the fleet's preview
                  pool. It is unset if the fleet uses the storage itself.
                enum:
                - FleetPreviews
                type: string
              prefix:
                description: >-
                  prefix is the reserved prefix in the bucket. If it is unset, the whole bucket
                  is reserved.
                type: string
              specHash:
                description: >-
                  specHash is a SHA-256 digest of the fleet's or pool's settings when the
                  reservation was made.
                type: string
            required:
            - bucket
            - fleetNamespace
            - fleetName
            - fleetUID
            - specHash
            type: object
            x-kubernetes-validations:
            - message: storage reservations cannot be transferred or changed; restore the earlier spec
              rule: self == oldSelf || size(oldSelf.fleetUID) == 0
          status:
            description: >-
              status reports the progress of a seed. A reservation without a seed has no
              status.
            properties:
              canceled:
                description: canceled is set to true by the operator to ask the executor to stop.
                type: boolean
              executorID:
                description: executorID identifies the run of the executor that claimed the seed.
                maxLength: 128
                minLength: 1
                type: string
              manifest:
                description: >-
                  manifest lists the snapshots to import. The executor publishes it before the
                  first import.
                properties:
                  objects:
                    description: objects lists one snapshot for each selected cell.
                    items:
                      description: Each entry describes the snapshot of one cell.
                      properties:
                        class:
                          description: class is the cell's Durable Object class.
                          maxLength: 128
                          minLength: 1
                          pattern: ^[A-Za-z0-9_$.-]+$
                          type: string
                        digest:
                          description: digest is the SHA-256 digest of the snapshot.
                          maxLength: 64
                          pattern: ^[a-f0-9]{64}$
                          type: string
                        id:
                          description: id is the cell's ID.
                          maxLength: 256
                          minLength: 1
                          pattern: ^[A-Za-z0-9_$.-]+$
                          type: string
                        snapshotID:
                          description: snapshotID identifies where the executor keeps the snapshot.
                          maxLength: 256
                          minLength: 1
                          type: string
                        sourceVersion:
                          description: sourceVersion is the point in the cell's history that the snapshot captures.
                          maxLength: 256
                          minLength: 1
                          type: string
                      required:
                      - class
                      - id
                      - snapshotID
                      - sourceVersion
                      - digest
                      type: object
                    maxItems: 100
                    minItems: 1
                    type: array
                    x-kubernetes-list-map-keys:
                    - class
                    - id
                    x-kubernetes-list-type: map
                required:
                - objects
                type: object
              message:
                description: message describes the seed's progress or failure. It must not contain secrets.
                maxLength: 1024
                type: string
              phase:
                description: >-
                  phase is the seed's progress. An executor sets Running to claim the seed for
                  itself alone. Succeeded, Failed and Canceled promise that the executor writes
                  nothing more.
                enum:
                - Pending
                - Running
                - Succeeded
                - Failed
                - Canceled
                type: string
              targetFleetUID:
                description: >-
                  targetFleetUID is the UID of the fleet that receives the cells. It must equal
                  spec.fleetUID.
                maxLength: 64
                minLength: 1
                type: string
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - fieldPath: .status
          message: the seed has ended and its status is frozen; create another preview to try again
          rule: "!((has(oldSelf.status) && has(oldSelf.status.phase)) && oldSelf.status.phase in ['Succeeded', 'Failed', 'Canceled']) || (has(self.status) && self.status == oldSelf.status)"
        - fieldPath: .status.manifest
          message: manifest is written once; keep the earlier value
          rule: "!(has(oldSelf.status) && has(oldSelf.status.manifest)) || ((has(self.status) && has(self.status.manifest)) && self.status.manifest == oldSelf.status.manifest)"
        - fieldPath: .status.targetFleetUID
          message: targetFleetUID is written once; keep the earlier value
          rule: "!(has(oldSelf.status) && has(oldSelf.status.targetFleetUID)) || ((has(self.status) && has(self.status.targetFleetUID)) && self.status.targetFleetUID == oldSelf.status.targetFleetUID)"
        - fieldPath: .status.executorID
          message: executorID is written once; keep the earlier value
          rule: "!(has(oldSelf.status) && has(oldSelf.status.executorID)) || ((has(self.status) && has(self.status.executorID)) && self.status.executorID == oldSelf.status.executorID)"
        - fieldPath: .status.canceled
          message: a cancellation is final; keep canceled true
          rule: "!((has(oldSelf.status) && has(oldSelf.status.canceled)) && oldSelf.status.canceled) || ((has(self.status) && has(self.status.canceled)) && self.status.canceled)"
        - fieldPath: .status.phase
          message: a seed that is canceled or has ended cannot be claimed; leave it alone
          rule: "!((has(self.status) && has(self.status.phase)) && self.status.phase in ['Running']) || ((has(oldSelf.status) && has(oldSelf.status.phase)) && oldSelf.status.phase in ['Running']) || (!((has(self.status) && has(self.status.canceled)) && self.status.canceled) && !((has(oldSelf.status) && has(oldSelf.status.phase)) && oldSelf.status.phase in ['Succeeded', 'Failed', 'Canceled']))"
        - fieldPath: .status.phase
          message: a claim cannot be given back; end it as Succeeded, Failed or Canceled
          rule: "!((has(oldSelf.status) && has(oldSelf.status.phase)) && oldSelf.status.phase in ['Running']) || ((has(self.status) && has(self.status.phase)) && self.status.phase in ['Running', 'Succeeded', 'Failed', 'Canceled'])"
        - fieldPath: .status.phase
          message: the claim names no executor or no target; set executorID and targetFleetUID
          rule: "!((has(self.status) && has(self.status.phase)) && self.status.phase in ['Running', 'Succeeded']) || (has(self.status.executorID) && has(self.status.targetFleetUID))"
        - fieldPath: .status.phase
          message: >-
            only a running seed with a manifest and no cancellation can succeed; claim it
            and publish the manifest first
          rule: "!((has(self.status) && has(self.status.phase)) && self.status.phase in ['Succeeded']) || (has(self.status.manifest) && !((has(self.status) && has(self.status.canceled)) && self.status.canceled) && ((has(oldSelf.status) && has(oldSelf.status.phase)) && oldSelf.status.phase in ['Running', 'Succeeded']))"
        - fieldPath: .status.targetFleetUID
          message: the target is not the reservation's fleet; use spec.fleetUID
          rule: "!(has(self.status) && has(self.status.targetFleetUID)) || self.status.targetFleetUID == self.spec.fleetUID"
        - fieldPath: .status.phase
          message: this reservation asks for no seed; leave phase unset
          rule: "!(has(self.status) && has(self.status.phase)) || has(self.spec.initialization)"
    served: true
    storage: true
    subresources:
      status: {}
