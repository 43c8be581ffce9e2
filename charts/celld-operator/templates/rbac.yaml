{{- $name := include "celld.name" . }}
{{- $keepsBundle := and .Values.webhook.enabled (ne .Values.webhook.certMode "cert-manager") }}
{{- if .Values.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "celld.serviceAccount" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "celld.labels" . | nindent 4 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- include "celld.labels" . | nindent 4 }}
rules:
  - apiGroups: [celld.eric.dev]
    resources: [celldfleets, celldpreviews]
    verbs: [get, list, watch, patch]
  - apiGroups: [celld.eric.dev]
    resources: [celldpreviewpolicies]
    verbs: [get, list, watch]
  - apiGroups: [celld.eric.dev]
    resources: [celldexplanations]
    verbs: [list, watch, delete]
  - apiGroups: [celld.eric.dev]
    resources: [celldfleets/status, celldpreviews/status, celldstoragereservations/status, celldexplanations/status]
    verbs: [patch]
  # No delete: only an administrator releases a reservation.
  - apiGroups: [celld.eric.dev]
    resources: [celldstoragereservations]
    verbs: [get, list, watch, create, update]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses]
    verbs: [list, watch]
  # Bindings can match the labels of namespaces. This also lets a fleet's deletion finish when its namespace is being
  # deleted and has already lost the operator's Role.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  # Tells whether another release of the operator is still installed, and may still serve a fleet.
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames:
      - celldfleets.celld.eric.dev
      - celldstoragereservations.celld.eric.dev
      - celldpreviews.celld.eric.dev
      - celldpreviewpolicies.celld.eric.dev
      - celldexplanations.celld.eric.dev
    verbs: [get]
  # Tells when the Gateway API and Istio come and go.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames:
      - httproutes.gateway.networking.k8s.io
      - authorizationpolicies.security.istio.io
      - peerauthentications.security.istio.io
    verbs: [list, watch]
  {{- if $keepsBundle }}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
    resourceNames: [{{ include "celld.webhook" . }}]
    verbs: [get, list, watch, update]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "celld.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
{{ include "celld.subjects" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-leader
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "celld.labels" . | nindent 4 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [celld-operator.celld.eric.dev]
    verbs: [get, update, patch]
  # The configuration, plugins in ConfigMaps, and the record of the configuration in force.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [celld-operator-in-force]
    verbs: [update]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
  {{- with (include "celld.configuration" . | fromYaml).pullSecrets }}
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: {{ toJson . }}
    verbs: [get]
  {{- end }}
  {{- if .Values.webhook.enabled }}
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ include "celld.webhookSecret" . | quote }}]
    verbs: [get, list, watch{{ if eq .Values.webhook.certMode "self-managed" }}, update{{ end }}]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}-leader
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "celld.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-leader}
{{ include "celld.subjects" . }}
