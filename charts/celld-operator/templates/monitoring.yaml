{{- $name := include "celld.name" . }}
{{- $metrics := .Values.metrics }}
{{- if and (not $metrics.enabled) (or $metrics.serviceMonitor.enabled $metrics.prometheusRule.enabled) }}
{{- fail "a ServiceMonitor or a PrometheusRule needs the metrics; set metrics.enabled" }}
{{- end }}
{{- if $metrics.enabled }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name | trunc 55 | trimSuffix "-" }}-metrics
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "celld.labels" . | nindent 4 }}
spec:
  selector:
    {{- include "celld.selector" . | nindent 4 }}
  ports:
    - {name: metrics, port: {{ $metrics.port }}, targetPort: metrics}
{{- end }}
{{- if $metrics.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (deepCopy ($metrics.serviceMonitor.labels | default dict)) (include "celld.labels" . | fromYaml) | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "celld.selector" . | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ $metrics.serviceMonitor.interval | quote }}
      # So that `namespace` is the fleet's, and not the operator's.
      honorLabels: true
{{- end }}
{{- if $metrics.prometheusRule.enabled }}
{{- $rules := .Files.Get "monitoring/alerts.yaml" | fromYaml }}
{{- range $rules.groups }}
{{- range .rules }}
{{- if $.Values.onlyFleetNamespaces }}
{{- /* One release's leader must not stand in for another's. */}}
{{- $own := printf "${1}{namespace=%q}" $.Release.Namespace }}
{{- $_ := set . "expr" (regexReplaceAll "(celld_operator_(?:leader|rollout_halted|configuration_rejected))" .expr $own) }}
{{- end }}
{{- $_ := set .annotations "runbook_url" (printf "%s#%s" $metrics.prometheusRule.runbookUrl (lower .alert)) }}
{{- end }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (deepCopy ($metrics.prometheusRule.labels | default dict)) (include "celld.labels" . | fromYaml) | toYaml | nindent 4 }}
spec:
  {{- toYaml $rules | nindent 2 }}
{{- end }}
{{- if $metrics.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (deepCopy ($metrics.dashboard.labels | default dict)) (include "celld.labels" . | fromYaml) | toYaml | nindent 4 }}
data:
  celld-operator.json: {{ .Files.Get "monitoring/dashboard.json" | quote }}
{{- end }}
