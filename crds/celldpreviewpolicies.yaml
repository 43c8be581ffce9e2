# Generated from plugins/api by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: celldpreviewpolicies.celld.eric.dev
spec:
  group: celld.eric.dev
  names:
    kind: CelldPreviewPolicy
    listKind: CelldPreviewPolicyList
    plural: celldpreviewpolicies
    singular: celldpreviewpolicy
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Limits and defaults for the previews of a namespace. It is named default.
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
            description: The limits and defaults.
            properties:
              allowedRegistries:
                description: The registries, or paths in them, that a pool's image may come from.
                items:
                  maxLength: 255
                  minLength: 1
                  type: string
                maxItems: 64
                type: array
              defaultLimits:
                description: The same for its limits.
                properties:
                  cpu:
                    description: Cores or millicores.
                    maxLength: 32
                    pattern: ^[0-9]+(\.[0-9]+)?m?$
                    type: string
                  memory:
                    description: Bytes.
                    maxLength: 32
                    pattern: ^[0-9]+(\.[0-9]+)?(Ki|Mi|Gi|Ti|K|M|G|T)?$
                    type: string
                type: object
              defaultRequests:
                description: >-
                  The requests of a preview whose pool names none. A preview keeps those that it
                  was made with.
                properties:
                  cpu:
                    description: Cores or millicores.
                    maxLength: 32
                    pattern: ^[0-9]+(\.[0-9]+)?m?$
                    type: string
                  memory:
                    description: Bytes.
                    maxLength: 32
                    pattern: ^[0-9]+(\.[0-9]+)?(Ki|Mi|Gi|Ti|K|M|G|T)?$
                    type: string
                type: object
              defaultTTL:
                description: The lifetime of a preview that names none, such as 8h.
                maxLength: 32
                pattern: ^([0-9]{1,6}[smhd])+$
                type: string
              delegates:
                description: Who may create a preview with another owner.
                properties:
                  groups:
                    description: Groups.
                    items:
                      type: string
                    maxItems: 256
                    type: array
                  users:
                    description: Users, such as system:serviceaccount:ci:deployer.
                    items:
                      type: string
                    maxItems: 256
                    type: array
                type: object
              expiredGracePeriod:
                description: How long an expired preview stays before it is deleted. When unset, it stays.
                maxLength: 32
                pattern: ^([0-9]{1,6}[smhd])+$
                type: string
              maxPreviewsPerUser:
                description: The most previews that one owner has at a time.
                format: int32
                minimum: 0
                type: integer
              maxPreviewsPerWorkspace:
                description: The most previews that one workspace has at a time.
                format: int32
                minimum: 0
                type: integer
              maxTTL:
                description: The longest lifetime. It also caps previews that exist.
                maxLength: 32
                pattern: ^([0-9]{1,6}[smhd])+$
                type: string
              quota:
                description: The most that all previews together request, sleeping ones included.
                properties:
                  cpu:
                    description: Cores or millicores.
                    maxLength: 32
                    pattern: ^[0-9]+(\.[0-9]+)?m?$
                    type: string
                  memory:
                    description: Bytes.
                    maxLength: 32
                    pattern: ^[0-9]+(\.[0-9]+)?(Ki|Mi|Gi|Ti|K|M|G|T)?$
                    type: string
                type: object
              sleepAfterIdle:
                description: The idle time after which a preview that names none sleeps.
                maxLength: 32
                pattern: ^([0-9]{1,6}[smhd])+$
                type: string
              workspaces:
                description: The workspaces that a preview may name. One that names none is in the first.
                items:
                  maxLength: 63
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                  type: string
                maxItems: 256
                type: array
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - fieldPath: .metadata.name
          message: a namespace has one policy; name it default
          rule: self.metadata.name == 'default'
    served: true
    storage: true
    subresources: {}
