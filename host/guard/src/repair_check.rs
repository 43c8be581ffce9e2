//! One healing verdict about one member, with the facts that the rules read.

use celld_api::{CelldFleet, healing::Extra};
use celld_model::{
    Rule, Violation, ensure,
    wit::healing::{Input, Member, Pod},
};

use crate::at_risk::at_risk;

/// One minute in milliseconds, which is the unit of every time in a healing plugin's input.
pub const MINUTE: i64 = 60_000;

/// Once the other members have been Ready for this long, no write depends on one member's disk alone. The built-in
/// healing plugin has the same figure. Neither takes it from the other, so that a mistake in one is caught by the
/// other.
const STABLE: i64 = 5 * MINUTE;

/// One verdict about one member, with the facts that it is checked against.
pub struct RepairCheck<'a> {
    pub fleet: &'a CelldFleet,
    pub facts: &'a Input,
    pub extra: Extra,
    pub member: &'a Member,
    pub pod: &'a Pod,
    rule: Rule,
}

impl<'a> RepairCheck<'a> {
    /// Finds the member, and checks the rules that apply to every repair: the member has a Pod, the fleet is neither
    /// paused nor being deleted, and its data is not at risk.
    pub fn new(fleet: &'a CelldFleet, facts: &'a Input, rule: Rule, ordinal: u32) -> Result<Self, Violation> {
        let member = facts.members.iter().find(|member| member.ordinal == ordinal);
        let Some((member, pod)) = member.and_then(|member| Some((member, member.pod.as_ref()?))) else {
            return Err(Violation::new(rule, format!("member {ordinal}"), "the fleet has no such Pod"));
        };
        let extra = serde_json::from_str(&facts.extra)
            .map_err(|error| Violation::new(rule, "extra", format!("the facts cannot be read: {error}")))?;
        let check = Self { fleet, facts, extra, member, pod, rule };
        check.require(
            !fleet.is_paused() && fleet.metadata.deletion_timestamp.is_none(),
            "the fleet is paused or being deleted",
        )?;
        match at_risk(fleet, &facts.members, facts.applied) {
            Some(risk) => Err(check.violation(&risk.to_string())),
            None => Ok(check),
        }
    }

    /// Returns the other members that the workload should have.
    pub fn others(&self) -> impl Iterator<Item = &'a Member> {
        self.facts
            .members
            .iter()
            .filter(|other| other.ordinal < self.facts.applied && other.ordinal != self.member.ordinal)
    }

    /// Returns true if every other member has been Ready for five minutes, and no member that was scaled away still has
    /// a Pod that may be handing its data over.
    pub fn are_others_stable(&self) -> bool {
        let is_handing_over = |other: &Member| {
            other.ordinal >= self.facts.applied && other.pod.as_ref().is_some_and(|pod| !pod.force_deleted)
        };
        self.others().all(|other| self.is_stable(other)) && !self.facts.members.iter().any(is_handing_over)
    }

    pub fn is_stable(&self, member: &Member) -> bool {
        active_pod(member).is_some_and(|pod| pod.ready && self.facts.now - pod.ready_changed_at >= STABLE)
    }

    /// Returns true if the replacement delay has passed since this time.
    pub fn has_waited_since(&self, start: i64) -> bool {
        self.facts.now.saturating_sub(start) >= self.facts.replacement_delay_ms.try_into().unwrap_or(i64::MAX)
    }

    pub fn require(&self, holds: bool, otherwise: &str) -> Result<(), Violation> {
        ensure(holds, self.rule, self.field(), otherwise)
    }

    pub fn violation(&self, detail: &str) -> Violation {
        Violation::new(self.rule, self.field(), detail)
    }

    fn field(&self) -> String {
        format!("member {}", self.member.name)
    }
}

/// Returns the member's Pod, unless it is missing or terminating.
pub fn active_pod(member: &Member) -> Option<&Pod> {
    member.pod.as_ref().filter(|pod| pod.deletion_due.is_none())
}
