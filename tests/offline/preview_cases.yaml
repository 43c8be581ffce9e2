# Merge patches for the three objects of examples/preview.yaml, and the keys that the built-in then finds.
- {keys: []}
- {fleet: null, keys: [baseline.notFound]}
- {fleet: {spec: {previews: null}}, keys: [baseline.notRendered]}
- {fleet: {spec: {previews: {routing: {ingress: {tlsSecretName: null}}}}}, keys: [baseline.noCertificate]}
- {policy: {spec: {allowedRegistries: [registry.example.co]}}, keys: [override.registryNotAllowed]}
- {policy: {spec: {allowedRegistries: [registry.example.com/]}}, keys: []}
- {preview: {spec: {source: ""}}, keys: [field.invalid]}
- {preview: {spec: {seed: {source: s, objects: [{class: C, id: i}, {class: C, id: i}]}}}, keys: [seed.duplicate]}
- {preview: {spec: {ttlSeconds: 59}}, keys: [ttl.invalid]}
- {preview: {spec: {ttlSeconds: 259201}}, keys: [ttl.exceedsMax]}
- {preview: {spec: {ttlSeconds: 259201}}, old: {spec: {ttlSeconds: 259201}}, keys: []}
- {preview: {spec: {ttlSeconds: 600}}, old: {status: {phase: Expired}}, keys: [ttl.expired]}
- {preview: {spec: {sleepAfterIdle: 9s}}, keys: [sleepAfterIdle.invalid]}
- {preview: {spec: {workspace: a}}, old: {}, keys: [field.immutable]}
- {preview: {spec: {workspace: b}}, policy: {spec: {workspaces: [a]}}, keys: [workspace.unknown]}
- {preview: {spec: {owner: other}}, keys: [owner.forbidden]}
- {preview: {spec: {owner: other}}, policy: {spec: {delegates: {users: [me]}}}, keys: []}
- {policy: {spec: {maxPreviewsPerUser: 1}}, extra: {own: {owner: me}, others: [{owner: me}]}, keys: [quota.perUser]}
- {policy: {spec: {maxPreviewsPerUser: 0}}, extra: {own: {hasFleet: true}}, keys: []}
- {policy: {spec: {workspaces: [a], maxPreviewsPerWorkspace: 1}}, extra: {others: [{workspace: a}]}, keys: [quota.perWorkspace]}
- {policy: {spec: {quota: {memory: 1Gi}}}, extra: {own: {requests: {memory: 513Mi}}, others: [{requests: {memory: 512Mi}}]}, keys: [quota.total]}
# An older one that is over its owner's limit keeps no one else out.
- policy: {spec: {maxPreviewsPerUser: 1, maxPreviewsPerWorkspace: 2}}
  extra: {own: {owner: me}, others: [{owner: other, hasFleet: true}, {owner: other}]}
  keys: []
