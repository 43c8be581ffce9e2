{{- if .Values.webhook.enabled }}
{{- $name := include "celld.webhook" . }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "celld.labels" . | nindent 4 }}
spec:
  selector:
    {{- include "celld.selector" . | nindent 4 }}
  ports:
    - {name: https-webhook, port: {{ .Values.webhook.port }}, targetPort: webhook}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: {{ $name }}
  labels:
    {{- include "celld.labels" . | nindent 4 }}
  {{- if eq .Values.webhook.certMode "cert-manager" }}
  annotations:
    cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/{{ $name }}
  {{- end }}
webhooks:
  - name: fleets.celld.eric.dev
    {{- include "celld.webhookCall" (list . "/validate") | nindent 4 }}
    rules:
      - apiGroups: [celld.eric.dev]
        apiVersions: [v1alpha1]
        resources: [celldfleets]
        operations: [CREATE, UPDATE, DELETE]
    # With the operator down, people can still pause, scale, remove a finalizer and delete.
    matchConditions:
      - name: changes-more-than-replicas-or-maintenance
        expression: >-
          request.operation != 'UPDATE'
          || object.spec.exists(key, !(key in ['replicas', 'maintenance'])
            && (!(key in oldObject.spec) || object.spec[key] != oldObject.spec[key]))
          || oldObject.spec.exists(key, !(key in ['replicas', 'maintenance']) && !(key in object.spec))
      - name: deletes-a-protected-fleet
        expression: >-
          request.operation != 'DELETE'
          || has(oldObject.metadata.annotations)
            && 'celld.eric.dev/deletion-protection' in oldObject.metadata.annotations
  # The garbage collector removes the finalizer `orphan` within moments of an orphaning delete. This refuses that
  # removal until the operator has seen the finalizer and removed its own. It also refuses while the operator is down.
  - name: orphaned-fleets.celld.eric.dev
    {{- include "celld.webhookCall" (list . "/keep-orphan-finalizer") | nindent 4 }}
    rules:
      - apiGroups: [celld.eric.dev]
        apiVersions: [v1alpha1]
        resources: [celldfleets]
        operations: [UPDATE]
    matchConditions:
      - name: removes-the-orphan-finalizer-first
        expression: >-
          has(oldObject.metadata.deletionTimestamp)
          && has(oldObject.metadata.finalizers) && 'orphan' in oldObject.metadata.finalizers
          && has(object.metadata.finalizers) && !('orphan' in object.metadata.finalizers)
          && 'celld.eric.dev/lifecycle-protection' in object.metadata.finalizers
  - name: previews.celld.eric.dev
    {{- include "celld.webhookCall" (list . "/validate") | nindent 4 }}
    rules:
      - apiGroups: [celld.eric.dev]
        apiVersions: [v1alpha1]
        resources: [celldpreviews, celldpreviewpolicies]
        operations: [CREATE, UPDATE]
    matchConditions:
      - name: changes-the-spec
        expression: request.operation == 'CREATE' || object.spec != oldObject.spec
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ $name }}
  labels:
    {{- include "celld.labels" . | nindent 4 }}
  {{- if eq .Values.webhook.certMode "cert-manager" }}
  annotations:
    cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/{{ $name }}
  {{- end }}
webhooks:
  - name: previews.celld.eric.dev
    {{- include "celld.webhookCall" (list . "/mutate") | nindent 4 }}
    rules:
      - apiGroups: [celld.eric.dev]
        apiVersions: [v1alpha1]
        resources: [celldpreviews]
        operations: [CREATE, UPDATE]
    matchConditions:
      - name: changes-the-spec
        expression: has(object.spec) && (request.operation == 'CREATE' || object.spec != oldObject.spec)
{{- if eq .Values.webhook.certMode "self-managed" }}
---
# The operator fills it.
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "celld.webhookSecret" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "celld.labels" . | nindent 4 }}
type: Opaque
{{- else if eq .Values.webhook.certMode "cert-manager" }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "celld.labels" . | nindent 4 }}
spec:
  secretName: {{ include "celld.webhookSecret" . }}
  dnsNames: [{{ $name }}.{{ .Release.Namespace }}.svc]
  issuerRef:
    {{- .Values.webhook.issuerRef | default (dict "name" $name "kind" "Issuer") | toYaml | nindent 4 }}
{{- if not .Values.webhook.issuerRef }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "celld.labels" . | nindent 4 }}
spec:
  selfSigned: {}
{{- end }}
{{- end }}
{{- end }}
