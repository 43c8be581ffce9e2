role: capacity
plugin:
  settings: {perMember: 100}
cases:
  - name: cells are counted over all members
    members: [{residentCells: 300}, {residentCells: 101}, {residentCells: 0}]
    expect: {count: 5, replicas: 4, message: 401 resident cells}
  - name: a member that does not answer holds the count
    members: [{residentCells: 900}, {state: null}, {}]
    expect: {verdict: hold, reason: DemandUnknown}
  - name: the guard keeps an empty fleet at minReplicas
    automaticScaleIn: true
    expect: {count: 0, replicas: 3, message: clamped to 3}
  - name: the guard keeps the cooldown
    members: [{residentCells: 900}, {}, {}, {}]
    lastAction: {ago: 1m, before: 3, after: 4}
    expect: {count: 9, replicas: 4, message: scaleOutCooldownSeconds}
  - name: a signal takes the place of cells
    settings: {perMember: 50, signal: requests}
    signals: {requests: 310.5}
    expect: {count: 7}
  - name: a signal with no value holds the count
    settings: {perMember: 50, signal: requests}
    signals: {requests: null}
    expect: {verdict: hold}
  - name: a signal that has no query is an error
    settings: {perMember: 50, signal: requests}
    expect: {error: there is no signal requests}
