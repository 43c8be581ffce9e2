# Each case changes some series of a well fleet, and names the one alert that fires at 25m, or at `at`.
well:
  operator_leader: 1
  operator_configuration_rejected: 0
  operator_rollout_halted: 0
  fleet_applied_replicas: 3
  fleet_ready_replicas: 3
  fleet_paused: 0
  fleet_stopped: 0
  fleet_blocked_age_seconds: 0
  fleet_roll_idle_seconds: 0
  fleet_capacity_saturated: 0
cases:
  - {series: {}}
  - {series: {fleet_blocked_age_seconds: 0+60x30}, fires: CelldFleetBlocked}
  - {series: {fleet_paused: 1, fleet_blocked_age_seconds: 0+60x30, fleet_roll_idle_seconds: 0+60x30, fleet_capacity_saturated: 1}}
  - {series: {fleet_stopped: 1, fleet_applied_replicas: 0, fleet_ready_replicas: 0, fleet_blocked_age_seconds: 0+60x30, fleet_roll_idle_seconds: 0+60x30, fleet_plugin_failing: 1}}
  - {series: {fleet_ready_replicas: 0}, fires: CelldFleetUnavailable}
  - {series: {fleet_waiting_to_start: 1, fleet_paused: 1, fleet_applied_replicas: 0, fleet_ready_replicas: 0}, fires: CelldFleetUnavailable}
  - {series: {fleet_ready_replicas: 1}, fires: CelldMembersDown}
  - {series: {fleet_ready_replicas: 2}}
  # An ordinary restart is over before this fires, and six minutes are left when it has.
  - {series: {fleet_disk_replacement_due_timestamp_seconds: 600}, at: 2m}
  - {series: {fleet_disk_replacement_due_timestamp_seconds: 600}, at: 4m, fires: CelldDiskReplacementDue}
  - {series: {fleet_roll_idle_seconds: 0+60x30}, at: 14m}
  - {series: {fleet_roll_idle_seconds: 0+60x30}, fires: CelldRollStuck}
  # At the very start of a restart, every Pod is old.
  - {series: {fleet_roll_idle_seconds: 0 604800 0+0x28}, at: 1m}
  - {series: {fleet_capacity_saturated: 1}, fires: CelldFleetSaturated}
  - {series: {fleet_plugin_failing: 1}, fires: CelldPluginFailing}
  - {series: {operator_configuration_rejected: 1}, fires: CelldConfigurationRejected}
  - {series: {operator_rollout_halted: 1}, fires: CelldRolloutHalted}
  - {series: {operator_leader: 0}, fires: CelldNoLeader}
  - {series: {operator_leader: null}, fires: CelldNoLeader}
