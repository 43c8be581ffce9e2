# The values of the lesson's twelve declarations and three schemas.
declarations:
  - &night {name: west-night, source: meter-queue, target: verifier, batch: 500, window: 15, format: binary, workers: 4, retry: 3, backoff: 2, latency: 960, cap: 2000000}
  - {<<: *night, name: east-night}
  - &hourly {name: central-hourly, source: meter-queue, target: billing, batch: 250, window: 60, format: text, workers: 2, retry: 1, backoff: 5, latency: 3700, cap: 2000000}
  - {<<: *hourly, name: west-hourly, target: null}
  - {<<: *hourly, name: east-hourly, source: null}
  - {<<: *night, name: north-night, batch: fivehundred}
  - {<<: *night, name: south-night, format: raw}
  - {<<: *night, name: west-standby, workers: "-"}
  - {<<: *night, name: east-standby, window: 0}
  - {<<: *hourly, name: central-standby, retry: 5, backoff: null}
  - {<<: *night, name: west-fast, target: work-order, latency: 60}
  - {<<: *night, name: east-restricted, target: work-order, cap: 1000}
schemas:
  a: {required: [name, source, target]}
  b:
    required: [name, source, target, batch, window, format, workers]
    numbers: [batch, window, workers]
    choices: &formats {format: [binary, text, compressed]}
  c:
    required: [name, source, target, batch, window, format, workers, retry, latency, cap]
    numbers: [batch, window, workers, retry, backoff, latency, cap]
    choices: *formats
    ranges: {window: [1, 1440], batch: [1, 100000], workers: [1, 64], retry: [0, 10]}
    needs: {retry: backoff}
    floors:
      - {field: latency, factor: 60, times: window}
      - {field: cap, factor: 1440, times: batch, over: window}
