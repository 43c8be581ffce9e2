{{- $policy := .Values.networkPolicy | default dict }}
{{- if $policy.enabled }}
{{- if .Values.hostNetwork }}
{{- fail "a NetworkPolicy does not protect a Pod on the host's network; turn off networkPolicy.enabled or hostNetwork" }}
{{- end }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "celld.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "celld.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels:
      {{- include "celld.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    # The health port exposes no data, and some CNIs do not let the kubelet through by themselves.
    - ports: [{protocol: TCP, port: {{ .Values.healthPort }}}]
    {{- if .Values.webhook.enabled }}
    - ports: [{protocol: TCP, port: {{ .Values.webhook.port }}}]
      {{- with $policy.webhookFrom }}
      from: {{ toJson . }}
      {{- end }}
    {{- end }}
    {{- if and .Values.metrics.enabled $policy.metricsFrom }}
    - ports: [{protocol: TCP, port: {{ .Values.metrics.port }}}]
      from: {{ toJson $policy.metricsFrom }}
    {{- end }}
{{- end }}
