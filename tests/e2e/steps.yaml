# Stops the operator after as many steps of a disk replacement as the namespace's label `steps` says:
# 1 hold the Pod, 2 delete it, 3 commit, 4 delete the claim, 5 release the Pod.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: steps}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [pods, persistentvolumeclaims], operations: [UPDATE, DELETE]}]
    namespaceSelector: {matchExpressions: [{key: steps, operator: Exists}]}
  matchConditions:
    - {name: operator, expression: "request.userInfo.username.endsWith('celld-operator')"}
  variables:
    - {name: hold, expression: "object.metadata.?annotations[?'celld.eric.dev/replacement-claim'].orValue('')"}
    - name: step
      expression: >-
        request.operation == 'DELETE' ? (request.resource.resource == 'pods' ? 2 : 4)
        : variables.hold == '' ? 5 : variables.hold.contains('true') ? 3 : 1
  validations:
    - expression: variables.step <= int(namespaceObject.metadata.labels.steps)
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: steps}
spec: {policyName: steps, validationActions: [Deny]}
