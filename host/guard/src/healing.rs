//! The rules for deleting a member's Pod. A plugin can be more careful than these rules, but never less.
//!
//! [`super::claims`] has the rules for claims that are `Lost` or being deleted, and [`super::disks`] those for a disk
//! that still exists.

use celld_api::{CelldFleet, fleet::Layout, names::HOLD_DISKS};
use celld_model::{
    Rule, Violation,
    wit::healing::{Claim, ClaimPhase, Input, Member, Verdict},
};

use crate::{
    at_risk::is_sound,
    claims, disks,
    repair_check::{MINUTE, RepairCheck, active_pod},
};

/// How long after its `deletionTimestamp` a Pod may be force-deleted, in milliseconds.
pub const FORCE_DELETE_AFTER: i64 = 2 * MINUTE;

/// Whether a repair that the guard allows counts against the limit on restarts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RepairApproval {
    /// The facts call for the repair, or the verdict deletes nothing.
    NotRateLimited,
    /// The repair restarts a healthy member, which may happen only once in a replacement delay.
    RateLimited,
}

/// Checks a healing verdict against the facts. `restarted_at` is the time of the last rate-limited restart.
pub fn check_repair(
    fleet: &CelldFleet,
    facts: &Input,
    verdict: Verdict,
    restarted_at: Option<i64>,
) -> Result<RepairApproval, Violation> {
    let (rule, ordinal) = match verdict {
        Verdict::Nothing | Verdict::WaitUntil(_) => return Ok(RepairApproval::NotRateLimited),
        Verdict::ForceDelete(ordinal) => (Rule::ForceDelete, ordinal),
        Verdict::Restart(ordinal) => (Rule::Restart, ordinal),
        Verdict::ReplaceDisk(ordinal) => (Rule::ReplaceDisk, ordinal),
    };
    let check = RepairCheck::new(fleet, facts, rule, ordinal)?;
    if rule == Rule::ForceDelete {
        let is_overdue = check.pod.deletion_due.is_some_and(|due| facts.now >= due + FORCE_DELETE_AFTER);
        check.require(is_overdue, "its Pod is not two minutes past its deletionTimestamp")?;
        return Ok(RepairApproval::NotRateLimited);
    }
    check.require(ordinal < facts.applied && check.pod.deletion_due.is_none(), "its Pod is already leaving")?;
    if rule == Rule::Restart {
        return check.check_restart(restarted_at);
    }
    let claim = check.claim_to_replace()?;
    if claim.phase == ClaimPhase::Lost {
        claims::check_lost(&check)?;
    } else {
        disks::check_at_every_step(&check)?;
        disks::check_before_marking(&check, claim)?;
    }
    Ok(RepairApproval::NotRateLimited)
}

/// Checks the rules for a disk replacement that is under way. The planner calls this before each step after the
/// member's Pod has been marked.
pub fn check_disk_removal(fleet: &CelldFleet, facts: &Input, ordinal: u32) -> Result<(), Violation> {
    let check = RepairCheck::new(fleet, facts, Rule::ReplaceDisk, ordinal)?;
    if check.claim_to_replace()?.phase == ClaimPhase::Lost { Ok(()) } else { disks::check_at_every_step(&check) }
}

/// Returns true if the time that a member is down counts toward the replacement of its disk. It does not count during a
/// pause, or while a missing ServiceAccount or a change could be why the member is down.
pub fn does_downtime_count(fleet: &CelldFleet, facts: &Input, ordinal: u32) -> bool {
    RepairCheck::new(fleet, facts, Rule::ReplaceDisk, ordinal)
        .is_ok_and(|check| check.check_prerequisites().is_ok() && disks::check_changes(&check).is_ok())
}

impl<'a> RepairCheck<'a> {
    fn check_restart(&self, restarted_at: Option<i64>) -> Result<RepairApproval, Violation> {
        let rollout = &self.facts.rollout;
        if self.member.claim.as_ref().is_some_and(|claim| claim.terminating) {
            self.check_empty_disk_allowed()?;
            claims::check_ready_member(self)?;
            return Ok(RepairApproval::NotRateLimited);
        }
        if !self.pod.ready
            && rollout.settled
            && ![&rollout.current_revision, &rollout.update_revision].contains(&&self.pod.revision)
        {
            return Ok(RepairApproval::NotRateLimited);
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
            self.facts.members.iter().all(|member| member.claim.as_ref().is_none_or(is_sound)),
            "a claim is Lost or being deleted",
        )?;
        self.check_prerequisites()?;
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
        self.check_empty_disk_allowed()?;
        Ok(claim)
    }

    /// Checks the rules for every repair that leaves the member on an empty disk.
    fn check_empty_disk_allowed(&self) -> Result<(), Violation> {
        self.require(
            self.fleet.annotation(HOLD_DISKS).is_none(),
            "the fleet has the annotation celld.eric.dev/hold-disks",
        )?;
        self.check_prerequisites()?;
        let is_scheduling_decided =
            |other| active_pod(other).is_some_and(|pod| pod.node.is_some() || pod.unschedulable.is_some());
        self.require(
            self.facts.rollout.settled && self.others().all(is_scheduling_decided),
            "the scheduler has not decided on every other member's Pod",
        )
    }

    fn check_prerequisites(&self) -> Result<(), Violation> {
        match &self.extra.missing_prerequisite {
            Some(missing) => Err(self.violation(missing)),
            None => Ok(()),
        }
    }
}
