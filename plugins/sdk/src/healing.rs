//! The healing role, in which a plugin chooses at most one repair from the state of Pods and claims.

pub use celld_api::healing::{Author, Evidence, Extra, MemberExtra, NoEvidence};
use celld_api::{CelldFleet, healing::Symptoms};
use serde::de::DeserializeOwned;

pub use self::wit::{Cause, Claim, ClaimPhase, Decision, Member, Pod, Rollout, TemplateChange, Unschedulable, Verdict};
use crate::{
    Result, Timestamp,
    bindings::{Exported, healing::exports::celld::policy::healing as wit},
    call::{parse_extra, parse_fleet, with_policy},
    time,
};

/// A healing policy decides what to do about members that are down.
pub trait HealingPolicy: DeserializeOwned {
    /// Checks the settings once, when the plugin is loaded.
    fn check(&self) -> Result<()> {
        Ok(())
    }

    /// Returns the verdict for one fleet.
    fn decide(&self, input: &Input) -> Result<Decision>;
}

/// Holds the facts that a healing policy decides from.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Input {
    /// Holds the fleet, without its status.
    pub fleet: CelldFleet,
    /// Holds the operator's current time.
    pub now: Timestamp,
    /// Holds the workload's replica count.
    pub applied: u32,
    /// Lists a member for every ordinal below `applied`, and for any higher ordinal that still has a Pod, in order.
    pub members: Vec<Member>,
    /// Describes the progress of the StatefulSet's rolling update.
    pub rollout: Rollout,
    /// Holds the operator's `--member-replacement-delay`.
    pub replacement_delay_ms: u64,
    /// Holds the further facts that the guard's rules for disks depend on.
    pub extra: Extra,
    /// Holds all further facts as a JSON object, including those that this SDK does not know.
    pub extra_json: String,
}

impl Input {
    /// Returns `now` as a time.
    pub fn time(&self) -> jiff::Timestamp {
        time::from_millis(self.now)
    }

    /// Parses the further facts, which `wit/healing.wit` lists, as a `T`.
    pub fn read_extra<T: DeserializeOwned>(&self) -> Result<T> {
        parse_extra(&self.extra_json)
    }

    /// Returns the evidence against the disk of a member that is down, or why there is none. The guard reads the Pod in
    /// the same way.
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
    /// Creates a decision from a verdict and its explanation.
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
        let wit::Input { settings, fleet, now, applied, members, rollout, replacement_delay_ms, extra: extra_json } =
            input;
        with_policy(&settings, |policy: P| {
            let fleet = parse_fleet(&fleet)?;
            let extra = parse_extra(&extra_json)?;
            policy.decide(&Input { fleet, now, applied, members, rollout, replacement_delay_ms, extra, extra_json })
        })
    }
}
