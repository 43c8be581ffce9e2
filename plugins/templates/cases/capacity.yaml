# celld-operator plugin test cases.yaml
role: capacity
plugin:
  settings: {socketsPerMember: 1000}
cases:
  - name: the count follows the sockets, one step at a time
    members: [&busy {state: {node_load: {host_websockets: 1500}}}, *busy, *busy]
    expect: {verdict: target, count: 5, replicas: 4, reason: SizedToSockets}
  - name: a member that does not answer holds the count
    members: [*busy, *busy, {state: null}]
    expect: {verdict: hold, reason: SocketsUnknown}
  - name: it needs its setting
    settings: {}
    expect: {error: set socketsPerMember}
