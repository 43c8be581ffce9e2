{{- $budget := .Values.podDisruptionBudget }}
{{- if and $budget.enabled (gt (int .Values.replicaCount) 1) }}
{{- $bounds := pick $budget "minAvailable" "maxUnavailable" | default (dict "maxUnavailable" 1) }}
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
  {{- toYaml $bounds | nindent 2 }}
  selector:
    matchLabels:
      {{- include "celld.selector" . | nindent 6 }}
{{- end }}
