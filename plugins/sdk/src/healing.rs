//! The healing role: from the state of Pods and claims to one repair.

use celld_api::CelldFleet;
use serde::de::DeserializeOwned;

pub use self::wit::{Cause, Claim, ClaimPhase, Decision, Member, Pod, Rollout, TemplateChange, Unschedulable, Verdict};
use crate::{
    Result, Timestamp,
    bindings::{Exported, healing::exports::celld::policy::healing as wit},
    call::{parse_fleet, with_policy},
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
        let wit::Input { settings, fleet, now, applied, members, rollout, replacement_delay_ms, .. } = input;
        with_policy(&settings, |policy: P| {
            let fleet = parse_fleet(&fleet)?;
            policy.decide(&Input { fleet, now, applied, members, rollout, replacement_delay_ms })
        })
    }
}
