{{- $budget := .Values.podDisruptionBudget | default dict }}
{{- if and $budget.enabled (gt (int .Values.replicaCount) 1) }}
{{- $bounds := dict }}
{{- range $key, $value := omit $budget "enabled" }}
{{- if not (kindIs "invalid" $value) }}
{{- $_ := set $bounds $key $value }}
{{- end }}
{{- end }}
{{- if gt (len $bounds) 1 }}
{{- fail "podDisruptionBudget has both minAvailable and maxUnavailable; keep one" }}
{{- end }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "celld.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "celld.labels" . | nindent 4 }}
spec:
  {{- $bounds | default (dict "maxUnavailable" 1) | toYaml | nindent 2 }}
  selector:
    matchLabels:
      {{- include "celld.selector" . | nindent 6 }}
{{- end }}
