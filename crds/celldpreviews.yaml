# Generated from plugins/api by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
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
          A CelldPreview runs a short-lived fleet of one member, with its own storage
          prefix and URL. Its settings come from the pool of a parent fleet.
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
            description: spec is the desired state of the preview.
            properties:
              fleetRef:
                description: >-
                  fleetRef names the parent fleet, which must be in the same namespace and have
                  spec.previews. The parent is fixed at creation.
                properties:
                  name:
                    description: name is the name of the parent fleet.
                    maxLength: 253
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                required:
                - name
                type: object
              owner:
                description: >-
                  owner is the user whose limit the preview counts against. If it is unset, the
                  webhook fills in the user who creates the preview.
                maxLength: 512
                minLength: 1
                type: string
              revision:
                description: >-
                  revision names the commit that the preview shows. The operator does not check
                  that this commit is what runs. A change of revision, like any change of the spec,
                  wakes a sleeping preview.
                maxLength: 256
                type: string
              seed:
                description: >-
                  seed selects cells to copy into the preview before its member first starts. It
                  is fixed at creation.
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
              sleepAfterIdle:
                description: >-
                  sleepAfterIdle is how long the preview may go without a request before it
                  sleeps, such as 30m, or 0s for never. The default comes from the CelldPreviewPolicy. A
                  preview sleeps only if a router can wake it.
                maxLength: 32
                type: string
              source:
                description: source names the branch or pull request that the preview shows.
                maxLength: 256
                minLength: 1
                type: string
              ttlSeconds:
                description: >-
                  ttlSeconds is the preview's lifetime, counted from its creation. It can be
                  raised but not lowered. If it is unset, the operator fills in the
                  CelldPreviewPolicy's default, or else 86400.
                format: int32
                maximum: 604800
                minimum: 60
                type: integer
              workspace:
                description: >-
                  workspace is the workspace whose limit the preview counts against. The default
                  is the CelldPreviewPolicy's first workspace.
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
            description: status is the state of the preview as the operator last saw it.
            properties:
              conditions:
                description: >-
                  conditions report the preview's state. Ready is True if the preview's fleet and
                  route are ready. TTL explains the preview's expiry time. CanSleep is present and
                  False if sleepAfterIdle has no effect.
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
              deleteAt:
                description: >-
                  deleteAt is when the CelldPreview itself is deleted. It is set only if the
                  CelldPreviewPolicy has an expiredGracePeriod.
                format: date-time
                type: string
              endpoint:
                description: endpoint is the URL of the preview's Service inside the cluster.
                type: string
              expiresAt:
                description: expiresAt is when the preview expires and its fleet is deleted.
                format: date-time
                type: string
              fleetName:
                description: >-
                  fleetName is the name of the preview's own fleet, whether or not that fleet
                  exists.
                type: string
              lastActivity:
                description: >-
                  lastActivity is when the router last handled a request for the preview, to
                  within a minute, or when the preview was last deployed to.
                format: date-time
                type: string
              observedGeneration:
                description: >-
                  observedGeneration is the preview's metadata.generation that this status
                  describes.
                format: int64
                type: integer
              parentFleetName:
                description: parentFleetName is the name of the fleet whose pool the preview is made from.
                type: string
              parentFleetUID:
                description: parentFleetUID is the UID of the fleet whose pool the preview is made from.
                type: string
              phase:
                description: phase summarizes the preview's state. The Ready condition has the reason.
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
                description: >-
                  seedPhase is the progress of the preview's seed. Upload the application only
                  once it is Succeeded.
                enum:
                - Pending
                - Running
                - Succeeded
                - Failed
                - Canceled
                type: string
              seedReservation:
                description: >-
                  seedReservation names the CelldStorageReservation that holds the seed's request
                  and progress.
                type: string
              sleepAfterIdleSeconds:
                description: >-
                  sleepAfterIdleSeconds is the idle time after which the preview sleeps. It is
                  unset if the preview never sleeps.
                format: int64
                type: integer
              sleptAt:
                description: >-
                  sleptAt is when the preview went to sleep. It is unset while the preview is
                  awake.
                format: date-time
                type: string
              storageURL:
                description: storageURL is the bucket and prefix to upload the preview's application to.
                type: string
              url:
                description: url is the preview's public URL.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
