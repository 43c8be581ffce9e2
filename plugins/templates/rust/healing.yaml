# celld-operator plugin test cases.yaml
role: healing
plugin:
  settings: {keepLabel: precious}
cases:
  - name: a member that keeps crashing gets a fresh disk
    members: [{}, {}, {downFor: 20m, waiting: CrashLoopBackOff}]
    expect: {verdict: replaceDisk, member: 2}
  - name: a fleet with the label keeps it
    fleet: {metadata: {labels: {precious: "true"}}}
    members: [{}, {}, {downFor: 20m, waiting: CrashLoopBackOff}]
    expect: {verdict: nothing, reason: DiskKept}
