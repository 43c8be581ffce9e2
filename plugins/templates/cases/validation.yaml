# celld-operator plugin test cases.yaml
role: validation
plugin:
  settings: {maxReplicas: 5}
cases:
  - name: a small fleet passes
    expect: {findings: []}
  - name: a large one is refused
    fleet: {spec: {replicas: 9}}
    expect:
      valid: false
      findings: [{field: spec.replicas, key: house.replicas.tooMany, params: {max: "5"}}]
