role: healing
plugin:
  settings: {startHourUtc: 23, hours: 3}
cases:
  - name: by day the disk is spared until the window opens
    members: &down [{}, {downFor: 1h, waiting: CrashLoopBackOff}, {}]
    expect: {verdict: waitUntil, until: "2026-01-05T23:00:00Z", message: shop-1}
  - name: the window runs past midnight
    now: 2026-01-06T01:59:00Z
    members: *down
    expect: {verdict: replaceDisk, member: 1}
  - name: and then closes
    now: 2026-01-06T02:00:00Z
    members: *down
    expect: {verdict: waitUntil}
  - name: a lost disk has nothing left to spare
    members: [{downFor: 1m, disk: lost}, {}, {}]
    expect: {verdict: replaceDisk, member: 0}
  - name: a Pod on a lost node is freed at any hour
    members: [{}, {}, {terminatingFor: 3m}]
    expect: {verdict: forceDelete, member: 2}
