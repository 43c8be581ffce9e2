# celld-operator plugin test cases.yaml
role: healing
plugin:
  settings: {keepLabel: precious}
cases:
  - name: a member that stays down gets a fresh disk
    members: [{}, {}, {downFor: 20m}]
    expect: {verdict: replaceDisk, member: 2}
  - name: a fleet with the label keeps it
    fleet: {metadata: {labels: {precious: "true"}}}
    members: [{}, {}, {downFor: 20m}]
    expect: {verdict: nothing, reason: DiskKept}
