//! Detects when deleted or `Lost` claims put the fleet's data at risk. The operator may then remove no member's Pod.

use std::fmt;

use celld_api::{CelldFleet, names::HOLD_DISKS};
use celld_model::wit::healing::{Claim, ClaimPhase, Member};

/// Why the operator may remove no member's Pod, by any write.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Risk {
    kind: RiskKind,
    /// The names of the members whose claims are `Lost` or being deleted.
    pub members: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum RiskKind {
    SeveralDeleted,
    NoSoundClaim,
    DisksHeld,
}

/// Returns the risk to the fleet's data, if there is one. `applied` is the workload's replica count.
pub fn at_risk(fleet: &CelldFleet, members: &[Member], applied: u32) -> Option<Risk> {
    let uses_deleted_claim = |member: &&Member| {
        member.claim.as_ref().is_some_and(|claim| claim.terminating)
            && member.pod.as_ref().is_some_and(|pod| pod.node.is_some() && !pod.force_deleted)
    };
    let current = || members.iter().filter(|member| member.ordinal < applied);
    let deleted: Vec<_> = members.iter().filter(uses_deleted_claim).collect();
    let lost: Vec<_> = current().filter(|member| has_lost_claim(member)).collect();
    let has_sound_claim = current().any(|member| member.claim.as_ref().is_some_and(is_sound));
    let kind = if deleted.len() > 1 {
        RiskKind::SeveralDeleted
    } else if deleted.len() + lost.len() > 0 && !has_sound_claim {
        RiskKind::NoSoundClaim
    } else if !deleted.is_empty() && fleet.annotation(HOLD_DISKS).is_some() {
        RiskKind::DisksHeld
    } else {
        return None;
    };
    Some(Risk { kind, members: deleted.into_iter().chain(lost).map(|member| member.name.clone()).collect() })
}

/// Returns true if a claim is sound, which means that it is Bound and is not being deleted.
pub fn is_sound(claim: &Claim) -> bool {
    claim.phase == ClaimPhase::Bound && !claim.terminating
}

pub fn has_lost_claim(member: &Member) -> bool {
    member.claim.as_ref().is_some_and(|claim| claim.phase == ClaimPhase::Lost && !claim.terminating)
}

impl fmt::Display for Risk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.kind {
            RiskKind::SeveralDeleted => "the claims of several running members are being deleted",
            RiskKind::NoSoundClaim => "no member has a usable claim",
            RiskKind::DisksHeld => {
                "a claim is being deleted, and the fleet has the annotation celld.eric.dev/hold-disks"
            }
        })
    }
}
