//! Works out how far the latest configuration has come, from the operator's report and the statuses of the fleets.

use std::fmt::Write;

use celld_api::{
    CelldFleet,
    fleet::{ConditionType, PolicyStatus, RolloutReason, RolloutState},
};
use celld_catalog::{LoadReport, LoadState};
use celld_planner::rollout::state_in_schedule;
use celld_sandbox::Role;
use celld_text::clean;
use comfy_table::{Table, presets};
use serde::Serialize;

/// The text shows this many errors. One plugin can fail in the same way for a thousand fleets.
const ERRORS_SHOWN: usize = 10;

#[derive(Serialize)]
pub struct Progress {
    pub state: Phase,
    /// The fingerprint of the configuration in force, or `None` if the built-ins or nothing is in force.
    configuration: Option<String>,
    pub total: usize,
    pub done: usize,
    skipped: usize,
    /// Why the state is `Loading`, `Rejected` or `Failing`.
    errors: Vec<String>,
    warnings: Vec<String>,
    /// This is empty unless the latest configuration is in force.
    pub fleets: Vec<Row>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
pub enum Phase {
    /// The operator has not yet accepted or rejected the latest configuration.
    Loading,
    Rejected,
    /// A plugin is not loaded or fails for a fleet, or the configuration blocks a fleet.
    Failing,
    Halted,
    Paused,
    Progressing,
    Finished,
}

#[derive(Serialize)]
pub struct Row {
    namespace: String,
    name: String,
    wave: Option<String>,
    pub state: RolloutState,
    reason: Option<String>,
    message: Option<String>,
    /// The state that counts for the rollout as a whole.
    #[serde(skip)]
    counted_state: RolloutState,
    #[serde(skip)]
    error: Option<String>,
    /// True if a release of the operator has claimed the fleet.
    #[serde(skip)]
    is_served: bool,
}

impl Phase {
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Rejected | Self::Failing | Self::Halted)
    }
}

impl Row {
    fn of(fleet: &CelldFleet, report: &LoadReport) -> Self {
        let rollout = fleet.status.as_ref().and_then(|status| status.rollout.clone()).unwrap_or_default();
        let mut row = Self {
            namespace: fleet.namespace().to_owned(),
            name: fleet.name().to_owned(),
            wave: rollout.wave,
            state: rollout.state,
            reason: rollout.reason,
            message: rollout.message,
            counted_state: state_in_schedule(fleet, rollout.state),
            error: None,
            is_served: fleet.status.is_some(),
        };
        if report.has_reconciled(fleet) {
            row.error = row.find_error(fleet);
        } else {
            row.state = RolloutState::Waiting;
            row.counted_state = RolloutState::Waiting;
            row.reason = Some(RolloutReason::NotSeen.to_string());
            row.message = Some("The operator has not yet reconciled the fleet under this configuration".to_owned());
        }
        row
    }

    /// Returns what goes wrong for the fleet because of the configuration in force.
    fn find_error(&self, fleet: &CelldFleet) -> Option<String> {
        let status = fleet.status.as_ref()?;
        // A fleet that waits may still have the capacity and healing plugins of an earlier configuration.
        let may_be_earlier = |policy: &PolicyStatus| {
            self.state == RolloutState::Waiting
                && [Role::Capacity, Role::Healing].iter().any(|role| policy.role == role.to_string())
        };
        let condition = if status.policies.iter().any(|policy| policy.state.is_failure() && !may_be_earlier(policy)) {
            ConditionType::PolicyReady
        } else if self.has_reason(RolloutReason::ChangeRefused) {
            ConditionType::Blocked
        } else {
            return None;
        };
        Some(format!("{}: {}", self.title(), status.condition(condition)?.message))
    }

    fn has_reason(&self, reason: RolloutReason) -> bool {
        self.reason.as_deref() == Some(reason.as_ref())
    }

    pub fn title(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }
}

impl Progress {
    /// `report` is `None` if no operator in `namespace` has stored one.
    pub fn of(report: Option<&LoadReport>, namespace: &str, fleets: &[CelldFleet]) -> Self {
        let mut progress = Self {
            state: Phase::Loading,
            configuration: None,
            total: fleets.len(),
            done: 0,
            skipped: 0,
            errors: Vec::new(),
            warnings: Vec::new(),
            fleets: Vec::new(),
        };
        let Some(report) = report else {
            progress.errors.push(format!(
                "no operator in {namespace} has reported on its configuration; check --operator-namespace, and that the \
                operator runs and is as new as this program"
            ));
            return progress;
        };
        let has_source = report.config_map.is_some() || report.file.is_some();
        if has_source && !report.in_force.is_empty() {
            progress.configuration = Some(report.in_force.clone());
        }
        match report.state {
            LoadState::Loading => {}
            LoadState::Rejected => {
                progress.state = Phase::Rejected;
                progress.errors.clone_from(&report.errors);
            }
            LoadState::Accepted => progress.add_fleets(report, fleets),
        }
        progress
    }

    /// Returns true if no operator has stored a report.
    pub fn lacks_report(&self) -> bool {
        self.state == Phase::Loading && !self.errors.is_empty()
    }

    /// Returns true if the operator has yet to try the configuration on a fleet that it serves.
    pub fn has_untried_fleets(&self) -> bool {
        let is_untried =
            |row: &Row| row.has_reason(RolloutReason::NotSeen) || row.has_reason(RolloutReason::PluginNotCalled);
        self.fleets.iter().any(|row| row.is_served && is_untried(row))
    }

    fn add_fleets(&mut self, report: &LoadReport, fleets: &[CelldFleet]) {
        self.fleets = fleets.iter().map(|fleet| Row::of(fleet, report)).collect();
        self.warnings.clone_from(&report.warnings);
        self.errors =
            report.errors.iter().chain(self.fleets.iter().filter_map(|row| row.error.as_ref())).cloned().collect();
        let count = |state| self.fleets.iter().filter(|row| row.counted_state == state).count();
        let unsettled: Vec<_> = self.fleets.iter().filter(|row| !row.counted_state.is_settled()).collect();
        self.state = if count(RolloutState::Stalled) > 0 {
            Phase::Halted
        } else if !self.errors.is_empty() {
            Phase::Failing
        } else if unsettled.is_empty() {
            Phase::Finished
        } else if unsettled.iter().all(|row| row.has_reason(RolloutReason::Paused)) {
            Phase::Paused
        } else {
            Phase::Progressing
        };
        self.done = count(RolloutState::Current);
        self.skipped = count(RolloutState::Skipped);
    }

    pub fn describe(&self) -> String {
        let mut table = Table::new();
        table.load_preset(presets::NOTHING).set_header(["FLEET", "WAVE", "STATE", "WHY"]);
        for row in self.fleets.iter().filter(|row| row.state != RolloutState::Current) {
            let [wave, why] = [&row.wave, &row.message].map(|text| clean(text.as_deref().unwrap_or("-"), 400));
            table.add_row([row.title(), wave, format!("{:?}", row.state), why]);
        }
        let mut text = if table.is_empty() { String::new() } else { format!("{}\n", table.trim_fmt()) };
        let warnings = self.warnings.iter().map(|warning| format!("warning: {warning}"));
        let errors = self.errors.iter().take(ERRORS_SHOWN).map(|error| format!("error: {error}"));
        for line in warnings.chain(errors) {
            let _ = writeln!(text, "{}", clean(&line, 16 << 10));
        }
        if self.errors.len() > ERRORS_SHOWN {
            let _ = writeln!(text, "There are {} more errors, which -o json lists.", self.errors.len() - ERRORS_SHOWN);
        }
        format!("{text}{}\n", self.conclusion())
    }

    fn conclusion(&self) -> String {
        let id = self.configuration.as_deref().map(|id| clean(id, 64));
        let phase = match self.state {
            Phase::Loading => return "The operator has not loaded the latest configuration yet.".to_owned(),
            Phase::Rejected => {
                return match id {
                    Some(id) => {
                        format!("The latest configuration was rejected. The configuration {id} stays active.")
                    }
                    None => "The latest configuration was rejected, and none is active.".to_owned(),
                };
            }
            Phase::Failing => "failing",
            Phase::Halted => "halted",
            Phase::Paused => "paused",
            Phase::Progressing => "under way",
            Phase::Finished => "finished",
        };
        let subject = id.map_or_else(|| "the built-ins".to_owned(), |id| format!("the configuration {id}"));
        let Self { done, total, skipped, .. } = self;
        format!("The rollout of {subject} is {phase}: {done} of {total} fleets are current, {skipped} skipped.")
    }
}
