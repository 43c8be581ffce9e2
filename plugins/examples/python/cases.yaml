role: capacity
plugin:
  settings: {cpuMillicores: 150}
  # The component holds a whole interpreter.
  limits: {module: 32Mi, memory: 32Mi, compileMemory: 512Mi, compileTimeout: 10m}
sandbox: {memoryBudget: 640Mi}
cases:
  - name: the count follows the total
    members: [{cpuMillicores: 400}, {cpuMillicores: 200}, {cpuMillicores: 100}]
    expect: {count: 5, replicas: 4, reason: MeanCpu}
  - name: a missing sample holds it
    members: [{cpuMillicores: null}, {}, {}]
    expect: {verdict: hold}
  - name: it needs its setting
    settings: {}
    expect: {error: set cpuMillicores}
