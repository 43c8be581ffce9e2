# Generated from plugins/api by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
  name: celldexplanations.celld.eric.dev
spec:
  group: celld.eric.dev
  names:
    kind: CelldExplanation
    listKind: CelldExplanationList
    plural: celldexplanations
    singular: celldexplanation
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          A CelldExplanation requests the operator's decision records for a fleet or a
          preview in the same namespace. The records include literal env values.
          `celld-operator explain` creates, reads and deletes the request. The operator deletes any
          request that is left for a minute.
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
            description: spec names the fleet or the preview to explain.
            properties:
              name:
                description: name is the name of the fleet or the preview to explain.
                maxLength: 253
                minLength: 1
                type: string
            required:
            - name
            type: object
          status:
            description: status holds the decision records that the operator returned.
            properties:
              records:
                description: records holds the decision records as gzipped JSON lines, oldest first.
                format: byte
                type: string
              since:
                description: since is when the operator process that answered began to keep records.
                format: date-time
                type: string
            required:
            - since
            - records
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
