//! The healing role: from the state of Pods and claims to one repair.

pub use celld_api::healing::{Author, Evidence, Extra, MemberExtra, NoEvidence};
use celld_api::{CelldFleet, healing::Symptoms};
use serde::de::DeserializeOwned;

pub use self::wit::{Cause, Claim, ClaimPhase, Decision, Member, Pod, Rollout, TemplateChange, Unschedulable, Verdict};
use crate::{
    Result, Timestamp,
    bindings::{Exported, healing::exports::celld::policy::healing as wit},
    call::{parse, parse_fleet, with_policy},
};

/// A rule for members that are down.
pub trait HealingPolicy: DeserializeOwned {
    /// Checks the settings once, when the plugin is loaded.
    fn check(&self) -> Result<()> {
        Ok(())
    }

    /// Decides for one fleet.
    fn decide(&self, input: &Input) -> Result<Decision>;
}

/// What a verdict is reached from.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Input {
    /// The fleet, with no status.
    pub fleet: CelldFleet,
    /// The operator's clock.
    pub now: Timestamp,
    /// The count on the workload.
    pub applied: u32,
    /// Every ordinal below `applied`, and any higher one that still has a Pod, in order.
    pub members: Vec<Member>,
    /// The state of the StatefulSet.
    pub rollout: Rollout,
    /// The operator's `--member-replacement-delay`.
    pub replacement_delay_ms: u64,
    /// The further facts that the guard's rules for disks depend on.
    pub extra: Extra,
}

impl Input {
    /// What points at the disk of a member that is down, or why nothing does. The guard reads the Pod the same way.
    pub fn evidence(&self, member: &Member) -> std::result::Result<Evidence, NoEvidence> {
        let pod = member.pod.as_ref().ok_or(NoEvidence::NotCrashing)?;
        let symptoms = Symptoms {
            waiting: &pod.waiting,
            scheduler_message: pod.unschedulable.as_ref().map(|why| why.message.as_str()),
            extra: &self.extra.member(&member.name),
        };
        symptoms.evidence(&self.fleet.spec.placement, self.applied)
    }
}

impl Decision {
    /// A verdict with its explanation.
    pub fn new(verdict: Verdict, reason: &str, message: &str) -> Self {
        Self { verdict, reason: reason.to_owned(), message: message.to_owned() }
    }
}

/// Exports a [`HealingPolicy`] from the component.
#[macro_export]
macro_rules! export_healing {
    ($policy:ty) => {
        $crate::export_world!(healing, export_healing_world, $policy);
    };
}

impl<P: HealingPolicy> wit::Guest for Exported<P> {
    fn check_settings(settings: String) -> std::result::Result<(), String> {
        with_policy(&settings, |policy: P| policy.check())
    }

    fn decide(input: wit::Input) -> std::result::Result<Decision, String> {
        let wit::Input { settings, fleet, now, applied, members, rollout, replacement_delay_ms, extra } = input;
        with_policy(&settings, |policy: P| {
            let fleet = parse_fleet(&fleet)?;
            let extra = parse("the further facts", &extra)?;
            policy.decide(&Input { fleet, now, applied, members, rollout, replacement_delay_ms, extra })
        })
    }
}
