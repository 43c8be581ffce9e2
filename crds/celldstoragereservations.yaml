# Generated from plugins/api by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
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
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Ties a bucket, or one prefix of a pool's bucket, to one fleet for good. The
          operator creates it and never deletes it.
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
            description: What is reserved, and for whom. It cannot change.
            properties:
              bucket:
                description: The bucket.
                type: string
              endpoint:
                description: The URL of the store, when it is not AWS.
                type: string
              fleetName:
                description: The owner's name.
                type: string
              fleetNamespace:
                description: The owner's namespace.
                type: string
              fleetUID:
                description: The owner's UID.
                type: string
              initialReplicas:
                description: The owner's replicas at that time.
                format: int32
                maximum: 100
                minimum: 1
                type: integer
              initialization:
                description: The seed that the owner waits for.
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
              ownerKind:
                description: FleetPreviews when the owner is that fleet's preview pool.
                enum:
                - FleetPreviews
                type: string
              prefix:
                description: The prefix within it. When unset, the whole bucket.
                type: string
              specHash:
                description: The SHA-256 digest of the owner's spec when the reservation was made.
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
              rule: self == oldSelf
          status:
            description: The progress of a seed. Other reservations have no status.
            properties:
              canceled:
                description: The operator's request to stop.
                type: boolean
              executorID:
                description: Identifies the one run that claimed the seed.
                maxLength: 128
                minLength: 1
                type: string
              manifest:
                description: The snapshots to import, published before the first import.
                properties:
                  objects:
                    description: One for each selected cell.
                    items:
                      description: The snapshot of one cell.
                      properties:
                        class:
                          description: The cell's class.
                          maxLength: 128
                          minLength: 1
                          pattern: ^[A-Za-z0-9_$.-]+$
                          type: string
                        digest:
                          description: The SHA-256 digest of the snapshot.
                          maxLength: 64
                          pattern: ^[a-f0-9]{64}$
                          type: string
                        id:
                          description: The cell's ID.
                          maxLength: 256
                          minLength: 1
                          pattern: ^[A-Za-z0-9_$.-]+$
                          type: string
                        snapshotID:
                          description: Where the snapshot is kept.
                          maxLength: 256
                          minLength: 1
                          type: string
                        sourceVersion:
                          description: The point in the cell's history that it captures.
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
                description: Progress or failure, for people. It must hold no secret.
                maxLength: 1024
                type: string
              phase:
                description: >-
                  Running is an exclusive claim. Succeeded, Failed and Canceled promise that no
                  more is written.
                enum:
                - Pending
                - Running
                - Succeeded
                - Failed
                - Canceled
                type: string
              targetFleetUID:
                description: The UID of the fleet that is seeded.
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
