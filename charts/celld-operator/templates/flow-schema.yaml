{{- if (.Values.flowSchema).enabled }}
{{- $name := include "celld.name" . }}
# A busy API server queues all requests of one ServiceAccount together. The renewals of the Lease would then wait behind
# the operator's own work, so they go to the priority level that Kubernetes keeps for leader election.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: {{ $name }}
  labels:
    {{- include "celld.labels" . | nindent 4 }}
spec:
  priorityLevelConfiguration: {name: leader-election}
  # Kubernetes gives this precedence to the leader election of workloads in kube-system.
  matchingPrecedence: 200
  distinguisherMethod: {type: ByUser}
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount: {name: {{ include "celld.serviceAccount" . | quote }}, namespace: {{ .Release.Namespace | quote }}}
      resourceRules:
        - apiGroups: [coordination.k8s.io]
          resources: [leases]
          verbs: [get, create, update, patch]
          namespaces: [{{ .Release.Namespace | quote }}]
{{- end }}
