# Generated from plugins/api by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: celldpreviews.celld.eric.dev
spec:
  group: celld.eric.dev
  names:
    kind: CelldPreview
    listKind: CelldPreviewList
    plural: celldpreviews
    shortNames:
    - cp
    singular: celldpreview
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.fleetName
      name: Fleet
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.url
      name: URL
      type: string
    - jsonPath: .status.expiresAt
      name: Expires
      type: string
    - jsonPath: .spec.owner
      name: Owner
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          A short-lived fleet of one member, with a storage prefix and a URL of its own,
          from another fleet's pool.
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
            description: What is asked for.
            properties:
              fleetRef:
                description: "The parent: a fleet of this namespace that has spec.previews. Fixed at creation."
                properties:
                  name:
                    description: Its name.
                    maxLength: 253
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                required:
                - name
                type: object
              owner:
                description: >-
                  The user whose limit it counts against. When unset, the webhook fills in
                  whoever creates it.
                maxLength: 512
                minLength: 1
                type: string
              revision:
                description: The commit, for people. Nothing checks that it is what runs.
                maxLength: 256
                type: string
              seed:
                description: Cells to copy in before the first start. Fixed at creation.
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
              sleepAfterIdle:
                description: >-
                  How long it may go without a request before it sleeps, such as 30m; 0s for
                  never. When unset, the policy's. It sleeps only where a router can wake it.
                maxLength: 32
                type: string
              source:
                description: The branch or pull request, for people.
                maxLength: 256
                minLength: 1
                type: string
              ttlSeconds:
                description: >-
                  The lifetime, from creation. It may be raised. When unset, the operator fills
                  in the policy's default, or else 86400.
                format: int32
                maximum: 604800
                minimum: 60
                type: integer
              workspace:
                description: >-
                  The workspace whose limit it counts against. When unset, the first of the
                  policy's.
                maxLength: 63
                minLength: 1
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
            required:
            - fleetRef
            - source
            type: object
            x-kubernetes-validations:
            - fieldPath: .fleetRef
              message: preview fleet reference is immutable; create another preview
              rule: self.fleetRef == oldSelf.fleetRef
            - fieldPath: .ttlSeconds
              message: >-
                ttlSeconds is immutable, except that it may be raised; to end the preview
                sooner, delete it
              rule: "!has(oldSelf.ttlSeconds) || (has(self.ttlSeconds) ? self.ttlSeconds >= oldSelf.ttlSeconds : oldSelf.ttlSeconds == 86400)"
            - message: preview seed selection is fixed at creation; create another preview
              rule: >-
                has(self.seed) == has(oldSelf.seed) && (!has(self.seed) || self.seed ==
                oldSelf.seed)
          status:
            description: What the operator last saw.
            properties:
              conditions:
                description: >-
                  Ready says whether its fleet and its route are. TTL says how its expiry came
                  about.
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
              deleteAt:
                description: When the preview itself is deleted, if the policy has a grace period.
                format: date-time
                type: string
              endpoint:
                description: The URL of that fleet's Service.
                type: string
              expiresAt:
                description: When its fleet is deleted.
                format: date-time
                type: string
              fleetName:
                description: The name of its own fleet, whether or not that exists.
                type: string
              lastActivity:
                description: When the router last had a request for it, to within a minute.
                format: date-time
                type: string
              observedGeneration:
                description: The generation of the spec that this status answers.
                format: int64
                type: integer
              parentFleetName:
                description: The parent's name.
                type: string
              parentFleetUID:
                description: The parent's UID.
                type: string
              phase:
                description: Where the preview is in its life.
                enum:
                - Pending
                - Initializing
                - Ready
                - Sleeping
                - Blocked
                - Deleting
                - Expired
                type: string
              seedPhase:
                description: How far the seed has come. Upload only once it is Succeeded.
                enum:
                - Pending
                - Running
                - Succeeded
                - Failed
                - Canceled
                type: string
              seedReservation:
                description: The reservation that holds the seed's request and progress.
                type: string
              sleepAfterIdleSeconds:
                description: The idle time after which it sleeps, if it does.
                format: int64
                type: integer
              sleptAt:
                description: When it fell asleep, for as long as it sleeps.
                format: date-time
                type: string
              storageURL:
                description: Where to upload the application.
                type: string
              url:
                description: The public URL.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
