apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "celld.name" . }}-policies
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "celld.labels" . | nindent 4 }}
data:
  config.yaml: |
    {{- include "celld.configuration" . | nindent 4 }}
