plugins:
  a: {file: a.wasm, settings: &s {x: [1]}, allow: ["workload.spec.template.spec.containers[celld].env"], limits: {memory: 1Mi, timeout: 1m30s}}
  b: {builtin: capacity, settings: *s, signals: {lag: 'sum(x{a="$fleet"})'}}
  c: {configMap: {name: c, key: k}, digest: "sha256:0000000000000000000000000000000000000000000000000000000000000000"}
bindings:
  - {match: {namespaces: [n], labels: {a: b}}, render: [builtin, a], capacity: b, shadow: {healing: c}}
registries: {"r.example.com:5000": {plainHttp: true, mirrors: [m.example.com], timeout: 5s}}
sandbox: {stack: 64Ki, memoryBudget: 1e8}
rollout: {maxConcurrent: 2, waves: [{name: w, soak: 1h}]}
