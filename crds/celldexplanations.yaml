# Generated from plugins/api by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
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
          Asks the operator for its records on a fleet or a preview of this namespace,
          which hold literal env values. `celld-operator explain` makes one, reads it and
          deletes it. The operator deletes any that is left for a minute.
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
            description: The question.
            properties:
              name:
                description: The name of the fleet or the preview.
                maxLength: 253
                minLength: 1
                type: string
            required:
            - name
            type: object
          status:
            description: The answer.
            properties:
              records:
                description: The records, oldest first, as JSON lines in gzip.
                format: byte
                type: string
              since:
                description: When the process that answered began to keep records.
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
