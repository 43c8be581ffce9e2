//! When a Pod or a disk may be deleted. A plugin can be more careful than this, and never less.

use celld_api::{CelldFleet, fleet::Layout, names::HOLD_DISKS};
use celld_sandbox::healing::{Cause, Claim, ClaimPhase, Input, Member, Pod, Verdict};

use super::{Rule, Violation, ensure};
use crate::facts::NOT_THE_DISK;

const MINUTE: i64 = 60_000;
const FORCE_DELETE_AFTER: i64 = 2 * MINUTE;
/// After so long with the others Ready, no write depends on one member's disk alone.
const STABLE: i64 = 5 * MINUTE;

/// Why a restart is allowed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Permit {
    /// The facts call for it, or nothing is deleted.
    Needed,
    /// It restarts a well member, which may happen once in a replacement delay.
    Rationed,
}

/// Checks a verdict against the facts. `restarted_at` is the time of the last rationed restart.
pub fn check_repair(
    fleet: &CelldFleet,
    facts: &Input,
    verdict: Verdict,
    restarted_at: Option<i64>,
) -> Result<Permit, Violation> {
    let (rule, ordinal) = match verdict {
        Verdict::Nothing | Verdict::WaitUntil(_) => return Ok(Permit::Needed),
        Verdict::ForceDelete(ordinal) => (Rule::ForceDelete, ordinal),
        Verdict::Restart(ordinal) => (Rule::Restart, ordinal),
        Verdict::ReplaceDisk(ordinal) => (Rule::ReplaceDisk, ordinal),
    };
    let case = Case::new(fleet, facts, rule, ordinal)?;
    if rule == Rule::ForceDelete {
        let is_overdue = case.pod.deletion_due.is_some_and(|due| facts.now >= due + FORCE_DELETE_AFTER);
        return case
            .demand(is_overdue, "its Pod is not two minutes past its deletionTimestamp")
            .map(|()| Permit::Needed);
    }
    case.demand(ordinal < facts.applied && case.pod.deletion_due.is_none(), "its Pod is already leaving")?;
    if rule == Rule::Restart {
        return case.restart(restarted_at);
    }
    let claim = case.disk_is_expendable()?;
    if claim.phase != ClaimPhase::Lost {
        case.demand(!case.pod.ready, "it is Ready")?;
        case.demand(
            facts.now - case.pod.ready_changed_at >= delay(facts),
            "it has not been down for the replacement delay",
        )?;
        case.demand(
            !case.pod.waiting.iter().any(|reason| NOT_THE_DISK.contains(&reason.as_str())),
            "it waits on its image or configuration",
        )?;
        case.demand(claim.created_at + MINUTE < case.pod.created_at, "its disk was made for its current Pod")?;
    }
    Ok(Permit::Needed)
}

/// The part of the check that still applies once the member's Pod has been deleted.
pub fn check_disk_removal(fleet: &CelldFleet, facts: &Input, ordinal: u32) -> Result<(), Violation> {
    Case::new(fleet, facts, Rule::ReplaceDisk, ordinal)?.disk_is_expendable().map(drop)
}

struct Case<'a> {
    fleet: &'a CelldFleet,
    facts: &'a Input,
    rule: Rule,
    member: &'a Member,
    pod: &'a Pod,
}

impl<'a> Case<'a> {
    fn new(fleet: &'a CelldFleet, facts: &'a Input, rule: Rule, ordinal: u32) -> Result<Self, Violation> {
        let member = facts.members.iter().find(|member| member.ordinal == ordinal);
        let Some((member, pod)) = member.and_then(|member| Some((member, member.pod.as_ref()?))) else {
            return Err(Violation::new(rule, format!("member {ordinal}"), "the fleet has no such Pod"));
        };
        let case = Self { fleet, facts, rule, member, pod };
        case.demand(
            !fleet.is_paused() && fleet.metadata.deletion_timestamp.is_none(),
            "the fleet is paused or being deleted",
        )?;
        Ok(case)
    }

    fn restart(&self, restarted_at: Option<i64>) -> Result<Permit, Violation> {
        let (facts, rollout) = (self.facts, &self.facts.rollout);
        if self.member.claim.as_ref().is_some_and(|claim| claim.terminating) {
            return self.allows_fresh_disk().map(|()| Permit::Needed);
        }
        if !self.pod.ready
            && rollout.settled
            && ![&rollout.current_revision, &rollout.update_revision].contains(&&self.pod.revision)
        {
            return Ok(Permit::Needed);
        }
        self.demand(facts.applied >= 2, "it is the fleet's only member")?;
        self.demand(
            self.is_stable(self.member) && self.others().all(|other| self.is_stable(other)),
            "not every member has been Ready for five minutes",
        )?;
        self.demand(rollout.settled && rollout.current_revision == rollout.update_revision, "a rollout is under way")?;
        self.demand(
            restarted_at.is_none_or(|at| facts.now - at >= delay(facts)),
            "another member was restarted within the replacement delay",
        )?;
        Ok(Permit::Rationed)
    }

    fn disk_is_expendable(&self) -> Result<&'a Claim, Violation> {
        let is_current = self.fleet.layout() == Layout::Persistent && self.member.ordinal < self.facts.applied;
        let claim = self.member.claim.as_ref().filter(|claim| is_current && !claim.terminating);
        let claim = claim.ok_or_else(|| Violation::new(self.rule, self.field(), "it has no disk to replace"))?;
        self.allows_fresh_disk()?;
        if claim.phase != ClaimPhase::Lost {
            self.demand(claim.phase == ClaimPhase::Bound, "its claim is not bound")?;
            self.demand(self.facts.applied >= 2, "it is the fleet's only member")?;
            self.demand(
                self.fleet.annotation(HOLD_DISKS).is_none(),
                "the fleet has the annotation celld.eric.dev/hold-disks",
            )?;
            let is_suspect = self.facts.rollout.change.is_some_and(|change| change.cause == Cause::Platform);
            self.demand(!is_suspect, "a plugin or the operator changed its template, and that rollout is unfinished")?;
            self.demand(
                self.others().all(|other| self.is_stable(other)),
                "not every other member has been Ready for five minutes",
            )?;
        }
        Ok(claim)
    }

    fn allows_fresh_disk(&self) -> Result<(), Violation> {
        let is_decided = |other| standing(other).is_some_and(|pod| pod.node.is_some() || pod.unschedulable.is_some());
        self.demand(
            self.facts.rollout.settled && self.others().all(is_decided),
            "the scheduler has not decided on every other member's Pod",
        )
    }

    fn others(&self) -> impl Iterator<Item = &'a Member> {
        self.facts
            .members
            .iter()
            .filter(|other| other.ordinal < self.facts.applied && other.ordinal != self.member.ordinal)
    }

    fn is_stable(&self, member: &Member) -> bool {
        standing(member).is_some_and(|pod| pod.ready && self.facts.now - pod.ready_changed_at >= STABLE)
    }

    fn demand(&self, holds: bool, otherwise: &str) -> Result<(), Violation> {
        ensure(holds, self.rule, self.field(), otherwise)
    }

    fn field(&self) -> String {
        format!("member {}", self.member.name)
    }
}

fn standing(member: &Member) -> Option<&Pod> {
    member.pod.as_ref().filter(|pod| pod.deletion_due.is_none())
}

fn delay(facts: &Input) -> i64 {
    facts.replacement_delay_ms.try_into().unwrap_or(i64::MAX)
}
