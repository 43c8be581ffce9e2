# The shared operator's configuration. Each entry of `renderers` becomes a stage for fleets labelled `plugin: <name>`.
renderers:
  spot:
    settings:
      set:
        - [StatefulSet, /spec/template/spec/tolerations/-, {key: spot, operator: Exists}]
        - [Service, /metadata/labels/team, web]
  panics: {settings: {panic: no luck}}
  spins: {settings: {spin: -1}, limits: {fuel: 1000000000000, timeout: 100ms}}
  chatty: {settings: {logLines: 2000}, limits: {log: 200}}
  missing: {file: absent.wasm}
  snippet: {settings: {set: [[Ingress/shop-routing, /metadata/annotations/example.com~1snippet, proxy]]}}
  crashes: {settings: {set: [[StatefulSet, /spec/template/spec/nodeSelector/pool, typo]]}}
  unschedulable: {settings: {set: [[StatefulSet, /spec/template/spec/nodeSelector/pool, "not a label"]]}}
plugins:
  house-rules: {file: configurable.wasm, settings: {requireLabel: team}}
  broken-rules: {file: configurable.wasm, settings: {panic: no luck}}
  zero: {file: configurable.wasm, settings: {target: 0}}
  hundred: {file: configurable.wasm, settings: {target: 100}}
  shredder: {file: configurable.wasm, settings: {replaceEveryDisk: true}}
  setting-off: {builtin: healing, settings: {keepDiskAfterOwnerChange: false}}
consent:
  sharedBuckets: [{bucket: shared-by-teams, namespaces: [team-*]}]
bindings:
  - {match: {labels: {plugin: house-rules}}, validation: [house-rules]}
  - {match: {labels: {plugin: broken-rules}}, validation: [broken-rules]}
  - {match: {labels: {plugin: zero}}, capacity: zero, automaticScaleIn: true}
  - {match: {labels: {plugin: shrinks}}, capacity: builtin, automaticScaleIn: true}
  - {match: {labels: {plugin: hundred}}, capacity: hundred}
  - {match: {labels: {plugin: broken-policies}}, capacity: broken-rules, healing: broken-rules}
  - {match: {labels: {plugin: shredder}}, healing: shredder}
  - {match: {labels: {plugin: setting-off}}, healing: setting-off}
  - {match: {labels: {plugin: opt-in}}, healing: setting-off, replaceDisksWithoutEvidence: true}
