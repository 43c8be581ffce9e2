# Generated from plugins/api by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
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
        description: >-
          A CelldPreviewPolicy sets limits and defaults for the previews in its
          namespace. It must be named default.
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
              spec sets the limits and defaults for the namespace's previews. Every field is
              optional.
            properties:
              allowedRegistries:
                description: >-
                  allowedRegistries lists the registries, or paths in them, that a pool's image
                  may come from. If the list is empty, any registry is allowed.
                items:
                  maxLength: 255
                  minLength: 1
                  type: string
                maxItems: 64
                type: array
              defaultLimits:
                description: >-
                  defaultLimits sets the limits that a preview's pool leaves unset. A change
                  affects only new previews.
                properties:
                  cpu:
                    description: cpu is an amount of CPU in cores or millicores, such as "2" or 250m.
                    maxLength: 32
                    pattern: ^[0-9]+(\.[0-9]+)?m?$
                    type: string
                  memory:
                    description: memory is an amount of memory, such as 512Mi.
                    maxLength: 32
                    pattern: ^[0-9]+(\.[0-9]+)?(Ki|Mi|Gi|Ti|K|M|G|T)?$
                    type: string
                type: object
              defaultRequests:
                description: >-
                  defaultRequests sets the requests that a preview's pool leaves unset. A change
                  affects only new previews.
                properties:
                  cpu:
                    description: cpu is an amount of CPU in cores or millicores, such as "2" or 250m.
                    maxLength: 32
                    pattern: ^[0-9]+(\.[0-9]+)?m?$
                    type: string
                  memory:
                    description: memory is an amount of memory, such as 512Mi.
                    maxLength: 32
                    pattern: ^[0-9]+(\.[0-9]+)?(Ki|Mi|Gi|Ti|K|M|G|T)?$
                    type: string
                type: object
              defaultTTL:
                description: >-
                  defaultTTL is the lifetime of a preview that has no ttlSeconds, such as 8h. The
                  default is 1d, or maxTTL if that is less.
                maxLength: 32
                pattern: ^([0-9]{1,6}[smhd])+$
                type: string
              delegates:
                description: >-
                  delegates lists the users and groups that may create a preview for another
                  owner.
                properties:
                  groups:
                    description: groups lists the groups whose users may create a preview for another owner.
                    items:
                      type: string
                    maxItems: 256
                    type: array
                  users:
                    description: >-
                      users lists the users that may create a preview for another owner, such as
                      system:serviceaccount:ci:deployer.
                    items:
                      type: string
                    maxItems: 256
                    type: array
                type: object
              expiredGracePeriod:
                description: >-
                  expiredGracePeriod is how long an expired CelldPreview stays before the
                  operator deletes it. By default it is not deleted.
                maxLength: 32
                pattern: ^([0-9]{1,6}[smhd])+$
                type: string
              maxPreviewsPerUser:
                description: maxPreviewsPerUser is the most previews that one owner may have at a time.
                format: int32
                minimum: 0
                type: integer
              maxPreviewsPerWorkspace:
                description: >-
                  maxPreviewsPerWorkspace is the most previews that one workspace may have at a
                  time.
                format: int32
                minimum: 0
                type: integer
              maxTTL:
                description: maxTTL is the longest lifetime of a preview. The default is 7d.
                maxLength: 32
                pattern: ^([0-9]{1,6}[smhd])+$
                type: string
              maxTTLGracePeriod:
                description: >-
                  maxTTLGracePeriod is how long an existing preview may still live after maxTTL
                  is lowered below its age. The default is 1d.
                maxLength: 32
                pattern: ^([0-9]{1,6}[smhd])+$
                type: string
              quota:
                description: >-
                  quota is the most CPU and memory that all previews may request together,
                  including sleeping previews.
                properties:
                  cpu:
                    description: cpu is an amount of CPU in cores or millicores, such as "2" or 250m.
                    maxLength: 32
                    pattern: ^[0-9]+(\.[0-9]+)?m?$
                    type: string
                  memory:
                    description: memory is an amount of memory, such as 512Mi.
                    maxLength: 32
                    pattern: ^[0-9]+(\.[0-9]+)?(Ki|Mi|Gi|Ti|K|M|G|T)?$
                    type: string
                type: object
              sleepAfterIdle:
                description: >-
                  sleepAfterIdle is how long a preview may go without a request before it sleeps,
                  unless the preview sets its own time. By default previews do not sleep.
                maxLength: 32
                pattern: ^([0-9]{1,6}[smhd])+$
                type: string
              workspaces:
                description: >-
                  workspaces lists the workspaces that a preview may name. A preview that names
                  none is in the first. If the list is empty, any name is allowed.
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
