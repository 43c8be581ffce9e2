# The shared operator's configuration. Each entry of `renderers` becomes a stage for fleets labelled `plugin: <name>`.
renderers:
  spot:
    settings:
      set:
        - [StatefulSet, /spec/template/spec/tolerations/-, {key: spot, operator: Exists}]
        - [Service, /metadata/labels/team, web]
  panics: {settings: {panic: no luck}}
  spins: {settings: {spin: -1}, limits: {fuel: 1000000000000, timeout: 4s, concurrency: 1}}
  chatty: {settings: {logLines: 2000}, limits: {log: 200}}
  missing: {file: absent.wasm}
  unschedulable: {settings: {set: [[StatefulSet, /spec/template/spec/nodeSelector/pool, "not a label"]]}}
plugins:
  house-rules: {file: unruly.wasm, settings: {requireLabel: team}}
  broken-rules: {file: unruly.wasm, settings: {panic: no luck}}
bindings:
  - {match: {labels: {plugin: house-rules}}, validation: [house-rules]}
  - {match: {labels: {plugin: broken-rules}}, validation: [broken-rules]}
