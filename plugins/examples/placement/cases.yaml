role: render
cases:
  - name: every setting reaches the Pod, with no grant
    settings:
      tolerations: [{key: spot, operator: Exists}]
      nodeSelector: {example.com/pool: spot}
      priorityClassName: batch
      labels: {team: web}
      pullSecrets: [registry]
    expect:
      pod:
        metadata: {labels: {team: web}}
        spec:
          tolerations: [{key: spot, operator: Exists}]
          nodeSelector: {example.com/pool: spot}
          priorityClassName: batch
          imagePullSecrets: [{name: registry}]
  - name: with no settings it adds nothing
    expect:
      pod: {spec: {tolerations: [], nodeSelector: null, priorityClassName: null}}
  - name: the guard refuses a system priority
    settings: {priorityClassName: system-node-critical}
    expect: {refused: allow-list, error: priorityClassName}
  - name: a toleration of every taint is refused at load
    settings: {tolerations: [{kee: spot, operator: Exists}]}
    expect: {error: has no key}
  - name: so is a misspelled field
    settings: {tolerations: [{key: spot, efect: NoSchedule}]}
    expect: {error: has no field efect}
