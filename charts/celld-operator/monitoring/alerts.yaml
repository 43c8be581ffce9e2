# The chart adds the link to each alert's section of docs/runbook.md.
groups:
  - name: celld-fleets
    rules:
      - alert: CelldFleetBlocked
        expr: celld_fleet_blocked_age_seconds > 900 unless on (namespace, fleet) (celld_fleet_paused == 1 or celld_fleet_stopped == 1)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.fleet }} has been blocked for over 15 minutes"
      - alert: CelldFleetUnavailable
        expr: (celld_fleet_ready_replicas == 0) and (celld_fleet_applied_replicas > 0 or celld_fleet_waiting_to_start == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.fleet }} has no Ready member"
      - alert: CelldDiskReplacementDue
        expr: celld_fleet_disk_replacement_due_timestamp_seconds - time() < 420
        labels: {severity: warning}
        annotations:
          summary: "A member of {{ $labels.namespace }}/{{ $labels.fleet }} loses its disk within seven minutes unless it returns"
      - alert: CelldMembersDown
        expr: (celld_fleet_applied_replicas - celld_fleet_ready_replicas >= 2) and (celld_fleet_ready_replicas > 0)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Two or more members of {{ $labels.namespace }}/{{ $labels.fleet }} are down, and are not replaced"
      - alert: CelldRollStuck
        expr: celld_fleet_roll_idle_seconds > 600 unless on (namespace, fleet) (celld_fleet_paused == 1 or celld_fleet_stopped == 1)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The restart of {{ $labels.namespace }}/{{ $labels.fleet }} has not moved for 15 minutes"
      - alert: CelldFleetSaturated
        expr: celld_fleet_capacity_saturated == 1 unless on (namespace, fleet) (celld_fleet_paused == 1 or celld_fleet_stopped == 1)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.fleet }} needs more members than maxReplicas"
  - name: celld-operator
    rules:
      - alert: CelldPluginFailing
        expr: count by (plugin, role) (celld_fleet_plugin_failing unless on (namespace, fleet) celld_fleet_stopped == 1)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.role }} plugin {{ $labels.plugin }} is not loaded, fails or is refused"
      - alert: CelldConfigurationRejected
        expr: max(celld_operator_configuration_rejected) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The operator's configuration is rejected"
      - alert: CelldRolloutHalted
        expr: max(celld_operator_rollout_halted) == 1
        labels: {severity: warning}
        annotations:
          summary: "A change of policy is halted by a fleet that did not come back"
      - alert: CelldNoLeader
        expr: absent(celld_operator_leader == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No replica of the operator leads"
