{{- if (.Values.rbac).aggregateClusterRoles }}
{{- /* Kubernetes adds view to edit, and edit to admin. No role may write a status or a reservation, since the operator trusts them when it deletes disks and assigns buckets. */}}
{{- $name := include "celld.name" . }}
{{- $labels := include "celld.labels" . | fromYaml }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-view
  labels:
    {{- merge (dict "rbac.authorization.k8s.io/aggregate-to-view" "true") $labels | toYaml | nindent 4 }}
rules:
  - apiGroups: [celld.eric.dev]
    resources: [celldfleets, celldpreviews, celldpreviewpolicies, celldstoragereservations]
    verbs: [get, list, watch]
  - apiGroups: [celld.eric.dev]
    resources: [celldfleets/scale, celldfleets/status, celldpreviews/status]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-edit
  labels:
    {{- merge (dict "rbac.authorization.k8s.io/aggregate-to-edit" "true") $labels | toYaml | nindent 4 }}
rules:
  - apiGroups: [celld.eric.dev]
    resources: [celldfleets, celldpreviews]
    verbs: [create, update, patch, delete, deletecollection]
  - apiGroups: [celld.eric.dev]
    resources: [celldfleets/scale]
    verbs: [update, patch]
  # For `celld-operator explain`. Decision records hold plugin settings and env values, so view does not get them.
  - apiGroups: [celld.eric.dev]
    resources: [celldexplanations]
    verbs: [create, get, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-admin
  labels:
    {{- merge (dict "rbac.authorization.k8s.io/aggregate-to-admin" "true") $labels | toYaml | nindent 4 }}
rules:
  - apiGroups: [celld.eric.dev]
    resources: [celldpreviewpolicies]
    verbs: [create, update, patch, delete, deletecollection]
{{- end }}
