//! When a member's Pod may be deleted. A plugin can be more careful than this, and never less.
//!
//! [`super::claims`] has the rules for claims that are `Lost` or being deleted, and [`super::disks`] those for a disk
//! that still exists.

use celld_api::{CelldFleet, fleet::Layout, healing::Extra, names::HOLD_DISKS};
use celld_sandbox::healing::{Claim, ClaimPhase, Input, Member, Pod, Verdict};

use super::{Rule, Violation, claims, disks, ensure};

pub(super) const MINUTE: i64 = 60_000;
/// How long after its `deletionTimestamp` a Pod's node is given up on, in milliseconds.
pub const FORCE_DELETE_AFTER: i64 = 2 * MINUTE;
/// After so long with the others Ready, no write depends on one member's disk alone.
const STABLE: i64 = 5 * MINUTE;

/// Why a restart is allowed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RepairApproval {
    /// The facts call for it, or nothing is deleted.
    Unlimited,
    /// It restarts a well member, which may happen once in a replacement delay.
    RateLimited,
}

/// Checks a verdict against the facts. `restarted_at` is the time of the last rationed restart.
pub fn check_repair(
    fleet: &CelldFleet,
    facts: &Input,
    verdict: Verdict,
    restarted_at: Option<i64>,
) -> Result<RepairApproval, Violation> {
    let (rule, ordinal) = match verdict {
        Verdict::Nothing | Verdict::WaitUntil(_) => return Ok(RepairApproval::Unlimited),
        Verdict::ForceDelete(ordinal) => (Rule::ForceDelete, ordinal),
        Verdict::Restart(ordinal) => (Rule::Restart, ordinal),
        Verdict::ReplaceDisk(ordinal) => (Rule::ReplaceDisk, ordinal),
    };
    let case = Case::new(fleet, facts, rule, ordinal)?;
    if rule == Rule::ForceDelete {
        let is_overdue = case.pod.deletion_due.is_some_and(|due| facts.now >= due + FORCE_DELETE_AFTER);
        case.require(is_overdue, "its Pod is not two minutes past its deletionTimestamp")?;
        return Ok(RepairApproval::Unlimited);
    }
    case.require(ordinal < facts.applied && case.pod.deletion_due.is_none(), "its Pod is already leaving")?;
    if rule == Rule::Restart {
        return case.restart(restarted_at);
    }
    let claim = case.claim_to_replace()?;
    if claim.phase == ClaimPhase::Lost {
        claims::check_lost(&case)?;
    } else {
        disks::check_fleet(&case)?;
        disks::check_member(&case, claim)?;
    }
    Ok(RepairApproval::Unlimited)
}

/// The part of the check that still applies once the member's Pod has been deleted.
pub fn check_disk_removal(fleet: &CelldFleet, facts: &Input, ordinal: u32) -> Result<(), Violation> {
    let case = Case::new(fleet, facts, Rule::ReplaceDisk, ordinal)?;
    if case.claim_to_replace()?.phase == ClaimPhase::Lost { Ok(()) } else { disks::check_fleet(&case) }
}

/// Whether the time that a member is down counts toward the replacement of its disk. It does not count during a pause,
/// or while a missing ServiceAccount or a change could be why the member is down.
pub fn counts_down_time(fleet: &CelldFleet, facts: &Input, ordinal: u32) -> bool {
    Case::new(fleet, facts, Rule::ReplaceDisk, ordinal)
        .is_ok_and(|case| case.has_prerequisites().is_ok() && disks::check_changes(&case).is_ok())
}

/// One verdict about one member, with the facts that it is held to.
pub(super) struct Case<'a> {
    pub fleet: &'a CelldFleet,
    pub facts: &'a Input,
    pub extra: Extra,
    pub member: &'a Member,
    pub pod: &'a Pod,
    rule: Rule,
}

impl<'a> Case<'a> {
    fn new(fleet: &'a CelldFleet, facts: &'a Input, rule: Rule, ordinal: u32) -> Result<Self, Violation> {
        let member = facts.members.iter().find(|member| member.ordinal == ordinal);
        let Some((member, pod)) = member.and_then(|member| Some((member, member.pod.as_ref()?))) else {
            return Err(Violation::new(rule, format!("member {ordinal}"), "the fleet has no such Pod"));
        };
        let extra = serde_json::from_str(&facts.extra)
            .map_err(|error| Violation::new(rule, "extra", format!("the facts cannot be read: {error}")))?;
        let case = Self { fleet, facts, extra, member, pod, rule };
        case.require(
            !fleet.is_paused() && fleet.metadata.deletion_timestamp.is_none(),
            "the fleet is paused or being deleted",
        )?;
        match claims::at_risk(fleet, &facts.members, facts.applied) {
            Some(risk) => Err(case.violation(&risk.to_string())),
            None => Ok(case),
        }
    }

    fn restart(&self, restarted_at: Option<i64>) -> Result<RepairApproval, Violation> {
        let rollout = &self.facts.rollout;
        if self.member.claim.as_ref().is_some_and(|claim| claim.terminating) {
            self.allows_fresh_disk()?;
            claims::check_ready_member(self)?;
            return Ok(RepairApproval::Unlimited);
        }
        if !self.pod.ready
            && rollout.settled
            && ![&rollout.current_revision, &rollout.update_revision].contains(&&self.pod.revision)
        {
            return Ok(RepairApproval::Unlimited);
        }
        self.require(self.facts.applied >= 2, "it is the fleet's only member")?;
        self.require(
            self.is_stable(self.member) && self.are_others_stable(),
            "not every member has been Ready for five minutes",
        )?;
        let is_updated =
            |member: &Member| active_pod(member).is_some_and(|pod| pod.revision == rollout.update_revision);
        self.require(
            rollout.settled && rollout.current_revision == rollout.update_revision && self.others().all(is_updated),
            "a rollout is under way",
        )?;
        self.require(
            self.facts.members.iter().all(|member| member.claim.as_ref().is_none_or(claims::is_sound)),
            "a claim is Lost or being deleted",
        )?;
        self.has_prerequisites()?;
        self.require(
            restarted_at.is_none_or(|at| self.has_waited_since(at)),
            "another member was restarted within the replacement delay",
        )?;
        Ok(RepairApproval::RateLimited)
    }

    fn claim_to_replace(&self) -> Result<&'a Claim, Violation> {
        let is_current = self.fleet.layout() == Layout::Persistent && self.member.ordinal < self.facts.applied;
        let claim = self.member.claim.as_ref().filter(|claim| is_current && !claim.terminating);
        let claim = claim.ok_or_else(|| self.violation("it has no disk to replace"))?;
        self.allows_fresh_disk()?;
        Ok(claim)
    }

    /// What every repair needs that ends with the member on a fresh disk.
    fn allows_fresh_disk(&self) -> Result<(), Violation> {
        self.require(
            self.fleet.annotation(HOLD_DISKS).is_none(),
            "the fleet has the annotation celld.eric.dev/hold-disks",
        )?;
        self.has_prerequisites()?;
        let is_decided = |other| active_pod(other).is_some_and(|pod| pod.node.is_some() || pod.unschedulable.is_some());
        self.require(
            self.facts.rollout.settled && self.others().all(is_decided),
            "the scheduler has not decided on every other member's Pod",
        )
    }

    fn has_prerequisites(&self) -> Result<(), Violation> {
        self.extra.missing_prerequisite.as_ref().map_or(Ok(()), |missing| Err(self.violation(missing)))
    }

    /// The other members that the workload should have.
    pub fn others(&self) -> impl Iterator<Item = &'a Member> {
        self.facts
            .members
            .iter()
            .filter(|other| other.ordinal < self.facts.applied && other.ordinal != self.member.ordinal)
    }

    /// Whether every other member has been Ready for five minutes, and none that has left is still handing over.
    pub fn are_others_stable(&self) -> bool {
        let is_handing_over = |other: &Member| {
            other.ordinal >= self.facts.applied && other.pod.as_ref().is_some_and(|pod| !pod.force_deleted)
        };
        self.others().all(|other| self.is_stable(other)) && !self.facts.members.iter().any(is_handing_over)
    }

    fn is_stable(&self, member: &Member) -> bool {
        active_pod(member).is_some_and(|pod| pod.ready && self.facts.now - pod.ready_changed_at >= STABLE)
    }

    /// Whether the replacement delay has passed since this time.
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

/// The member's Pod, unless it is missing or terminating.
pub(super) fn active_pod(member: &Member) -> Option<&Pod> {
    member.pod.as_ref().filter(|pod| pod.deletion_due.is_none())
}
