# celld-operator plugin test cases.yaml
role: capacity
plugin:
  settings: {floor: 5}
cases:
  - name: a fleet under the floor grows, one step at a time
    members: [{cpuMillicores: 100}, {cpuMillicores: 100}, {cpuMillicores: 100}]
    expect: {verdict: target, count: 5, replicas: 4, reason: Floor}
  - name: above the floor, a hot member still adds one
    members: [{cpuMillicores: 900}, {}, {}, {}, {}]
    for: 1m
    expect: {replicas: 6, reason: ScaleOutRecommended}
