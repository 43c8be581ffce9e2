apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: celldfleets.celld.eric.dev}
spec:
  group: celld.eric.dev
  scope: Namespaced
  names: {kind: CelldFleet, plural: celldfleets}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: celldpreviews.celld.eric.dev}
spec:
  group: celld.eric.dev
  scope: Namespaced
  names: {kind: CelldPreview, plural: celldpreviews}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: celldstoragereservations.celld.eric.dev}
spec:
  group: celld.eric.dev
  scope: Cluster
  names: {kind: CelldStorageReservation, plural: celldstoragereservations}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
