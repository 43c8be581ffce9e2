# celld-operator plugin test cases.yaml
role: healing
plugin:
  settings: {forceDeleteAfterMinutes: 5}
cases:
  - name: a Pod on a lost node is freed after the delay
    members: [{}, {}, {terminatingFor: 6m}]
    expect: {verdict: forceDelete, member: 2}
  - name: and not sooner
    members: [{}, {}, {terminatingFor: 4m}]
    expect: {verdict: waitUntil}
  - name: a member that keeps crashing keeps its disk
    members: [{}, {}, {downFor: 1h, waiting: CrashLoopBackOff}]
    expect: {verdict: nothing}
