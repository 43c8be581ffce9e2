role: render
plugin:
  allow:
    - workload.spec.template.spec.containers[log-shipper]
    - networkPolicy.spec.egress
cases:
  - name: a sidecar is a patch and a grant
    settings:
      workload: {spec: {template: {spec: {containers: [{name: log-shipper, image: registry.example.com/shipper:3}]}}}}
    expect:
      pod: {spec: {containers: [{name: celld}, {name: log-shipper}]}}
  - name: the guard refuses a sidecar that has no grant
    settings:
      workload: {spec: {template: {spec: {containers: [{name: other, image: registry.example.com/other:1}]}}}}
    expect: {refused: allow-list, error: "containers[other]"}
  - name: the guard refuses a misspelled field
    settings:
      workload: {spec: {template: {spec: {containers: [{name: log-shipper, image: shipper, resorces: {}}]}}}}
    expect: {refused: known-fields, error: resources}
  - name: a variable is added to those of celld, with no grant
    settings:
      workload: {spec: {template: {spec: {containers: [{name: celld, env: [{name: TEAM, value: web}]}]}}}}
    expect:
      pod: {spec: {containers: [{name: celld, env: [{name: CELLD_BUCKET}, {name: TEAM, value: web}]}]}}
  - name: an egress rule is added to the others
    settings:
      networkPolicy: {spec: {egress: [{$patch: append}, {ports: [{port: 3100}]}]}}
    expect:
      objects: {networkPolicy: {spec: {egress: [{ports: [{port: 8081}]}, {ports: [{port: 3100}]}]}}}
  - name: a list of rules is never replaced by accident
    settings:
      networkPolicy: {spec: {egress: [{ports: [{port: 3100}]}]}}
    expect: {error: "add {$patch: append} as an entry"}
  - name: a patch for an object that the fleet does not have is left out
    settings:
      httpRoute: {metadata: {labels: {team: web}}}
    expect:
      objects: {httpRoute: null}
  - name: an unknown object is refused at load
    settings:
      statefulSet: {spec: {}}
    expect: {error: a fleet has no object statefulSet}
  - name: so is an entry without its key
    settings:
      workload: {spec: {template: {spec: {containers: [{image: shipper}]}}}}
    expect: {error: "workload.spec.template.spec.containers: an entry has no name"}
