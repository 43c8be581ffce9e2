//! Explains why a plugin that is bound to a fleet changes nothing there, or less than it asks for.

use celld_api::{
    CelldFleet,
    fleet::{CapacityMode, Layout},
};
use celld_catalog::Policies;
use celld_sandbox::Role;

/// How far a fleet lets a plugin act.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// The plugin's answers are applied, as far as the guard allows.
    Full,
    /// Some of the plugin's answers are not applied, for this reason.
    Partial(&'static str),
    /// None of the plugin's answers is applied, for this reason.
    Absent(&'static str),
}

impl Effect {
    /// Returns a message if a custom healing plugin's settings ask for a replacement that the guard allows only with
    /// `replaceDisksWithoutEvidence`, and the fleet's binding does not set that.
    pub fn ignored_healing_setting(fleet: &CelldFleet, policies: &Policies) -> Option<&'static str> {
        if fleet.layout() != Layout::Persistent
            || policies.healing.is_builtin()
            || policies.replace_disks_without_evidence
        {
            return None;
        }
        let settings: serde_json::Value = serde_json::from_str(&policies.healing.settings).ok()?;
        (settings["keepDiskAfterOwnerChange"] == false).then_some(
            "keepDiskAfterOwnerChange: false is ignored; remove it, or set replaceDisksWithoutEvidence in the fleet's binding",
        )
    }

    /// Returns the effect that a plugin in this role has on a fleet. `scale_in` says whether Automatic mode may remove
    /// this fleet's members.
    pub fn of(role: Role, fleet: &CelldFleet, scale_in: bool) -> Self {
        match (role, fleet.spec.capacity.as_ref().map(|policy| policy.mode)) {
            (Role::Healing, _) if fleet.layout() == Layout::Deployment => {
                Self::Absent("it is not called, because a Deployment replaces its own members")
            }
            (Role::Capacity, None) => Self::Absent(
                "it is not called, because the fleet has no spec.capacity; add one with mode ScaleOut or Automatic",
            ),
            (Role::Capacity, Some(CapacityMode::External)) => {
                Self::Absent("it is not called, because capacity.mode is External; use ScaleOut or Automatic")
            }
            (Role::Capacity, Some(CapacityMode::Shadow)) => {
                Self::Absent("its counts are only reported, because capacity.mode is Shadow; use ScaleOut or Automatic")
            }
            (Role::Capacity, Some(CapacityMode::ScaleOut)) => {
                Self::Partial("its removals are only reported, because capacity.mode is ScaleOut")
            }
            (Role::Capacity, Some(CapacityMode::Automatic)) if !scale_in => Self::Partial(
                "its removals are only reported; turn on --automatic-scale-in, or automaticScaleIn in the fleet's binding",
            ),
            _ => Self::Full,
        }
    }
}
