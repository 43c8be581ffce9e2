role: validation
plugin:
  settings: {allowedRegistries: [registry.example.com], requiredLabels: [team, cost-center]}
fleet: {metadata: {labels: {team: web, cost-center: "42"}}}
cases:
  - name: a fleet that keeps the rules passes
    expect: {findings: []}
  - name: every fault is reported
    fleet: &broken
      metadata: {labels: {team: null}}
      spec:
        runtimeImage: registry.example.com.elsewhere.example/celld@sha256:0000000000000000000000000000000000000000000000000000000000000000
    expect:
      valid: false
      findings: [{key: house.registry, field: spec.runtimeImage}, {key: house.label, params: {label: team}}]
  - name: a fleet from before the rules can still be edited
    fleet: *broken
    oldFleet: *broken
    expect: {valid: true, findings: [{severity: warning}, {severity: warning}]}
