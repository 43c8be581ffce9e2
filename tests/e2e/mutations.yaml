# Changes Pods as a mesh, a workload identity webhook and a registry mirror would, and workloads as a policy engine would.
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata: {name: workloads}
spec:
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules: [{apiGroups: [apps], apiVersions: [v1], resources: [deployments, statefulsets], operations: [CREATE, UPDATE]}]
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: mutated}}
  mutations:
    - patchType: JSONPatch
      jsonPatch: {expression: "[JSONPatch{op: 'add', path: '/spec/template/spec/enableServiceLinks', value: false}]"}
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata: {name: workloads}
spec: {policyName: workloads}
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata: {name: pods}
spec:
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}]
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: mutated}}
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          [JSONPatch{op: 'replace', path: '/spec/containers/0/image', value: 'mirror.example.com/' + object.spec.containers[0].image},
           JSONPatch{op: 'add', path: '/spec/containers/0/env/-', value: {'name': 'AWS_ROLE_ARN', 'value': 'role'}},
           JSONPatch{op: 'add', path: '/spec/containers/-', value: {'name': 'agent', 'image': 'agent'}}]
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata: {name: pods}
spec: {policyName: pods}
