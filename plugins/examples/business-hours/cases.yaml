role: capacity
plugin:
  settings: {timezone: Europe/Berlin, weekdayFloor: 6}
cases:
  - name: the floor holds from eight on a winter weekday
    now: 2026-01-05T07:00:00Z
    expect: {verdict: target, count: 6, replicas: 4, reason: BusinessHours}
  - name: and not a minute sooner
    now: 2026-01-05T06:59:00Z
    expect: {verdict: hold, reason: WithinThresholds}
  - name: in summer, eight comes an hour earlier
    now: 2026-07-06T06:00:00Z
    expect: {reason: BusinessHours}
  - name: there is no floor on Saturday
    now: 2026-01-10T12:00:00Z
    expect: {verdict: hold}
  - name: a quiet fleet stays at the floor by day
    members: &quiet [&idle {cpuMillicores: 10}, *idle, *idle, *idle, *idle, *idle]
    for: 11m
    automaticScaleIn: true
    expect: {replicas: 6, reason: BusinessHours}
  - name: and shrinks at night
    now: 2026-01-05T22:00:00Z
    members: *quiet
    for: 11m
    automaticScaleIn: true
    expect: {replicas: 5, reason: ScaleInRecommended}
  - name: load still grows it past the floor
    members: [{cpuMillicores: 900}, {}, {}, {}, {}, {}]
    for: 1m
    expect: {replicas: 7, reason: ScaleOutRecommended}
  - name: a misspelled zone is refused at load
    settings: {timezone: Europe/Berln, weekdayFloor: 6}
    expect: {error: write it like Europe/Berlin}
