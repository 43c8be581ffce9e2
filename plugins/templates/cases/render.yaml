# celld-operator plugin test cases.yaml
role: render
plugin:
  settings: {labels: {team: web}}
cases:
  - name: Pods get the labels
    expect:
      pod: {metadata: {labels: {team: web}}}
  - name: the guard refuses a label that would inject a sidecar
    settings: {labels: {sidecar.istio.io/inject: "true"}}
    expect: {refused: allow-list}
