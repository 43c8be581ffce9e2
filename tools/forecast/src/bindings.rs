//! Finds the parts of a configuration that have no effect on a set of fleets.

use std::sync::Arc;

use celld_api::{
    CelldFleet,
    fleet::{CapacityMode, Layout},
};
use celld_catalog::{
    BUILTIN, Catalog, Policies,
    config::{Binding, Namespaces},
};
use celld_model::Options;
use celld_policy::{Effect, render_new};
use celld_sandbox::Role;
use serde::Serialize;

/// Describes a binding, a key of a binding, or a wave that has no effect.
#[derive(Clone, Debug, Serialize)]
pub struct Unused {
    /// The path of the unused part in the configuration, such as `bindings[0].render`.
    pub field: String,
    /// This says why the part has no effect.
    pub message: String,
}

/// Returns the bindings, keys and waves that have no effect on these fleets. This blocks the thread while plugins run.
pub fn unused(
    fleets: &[Arc<CelldFleet>],
    namespaces: &Namespaces,
    catalog: &Catalog,
    options: &Options,
) -> Vec<Unused> {
    let config = &catalog.config;
    let ineffective = config.ineffective.iter().map(|value| &value.error);
    let mut found: Vec<_> =
        ineffective.map(|error| Unused { field: error.field.clone(), message: error.message.clone() }).collect();
    let matches = |binding: &Binding, fleet: &CelldFleet| binding.selector.matches(namespaces.subject(&fleet.metadata));
    for (index, binding) in config.bindings.iter().enumerate() {
        let mut note = |key: &str, message: &str| {
            found.push(Unused { field: format!("bindings[{index}]{key}"), message: message.to_owned() });
        };
        let own: Vec<_> = fleets.iter().filter(|fleet| matches(binding, fleet)).collect();
        if own.is_empty() {
            note("", "it matches no fleet");
            continue;
        }
        // Returns the fleets for which this is the first matching binding that has a given key.
        let fleets_served = |has_key: &dyn Fn(&Binding) -> bool| -> Vec<&CelldFleet> {
            let is_already_applied = |fleet: &CelldFleet| {
                config.bindings[..index].iter().any(|earlier| has_key(earlier) && matches(earlier, fleet))
            };
            own.iter().map(|fleet| &***fleet).filter(|fleet| !is_already_applied(fleet)).collect()
        };
        let overridden = "an earlier binding has this key for every fleet that it matches";
        for role in
            [Role::Render, Role::Capacity, Role::Healing].into_iter().filter(|role| !binding.names(*role).is_empty())
        {
            let served = fleets_served(&|other| !other.names(role).is_empty());
            // Naming the built-in exempts fleets from later bindings, which is an effect.
            let is_custom = binding.names(role).iter().any(|name| name != BUILTIN);
            let reasons: Option<Vec<_>> = served
                .iter()
                .map(|fleet| {
                    if is_custom {
                        why_no_effect(role, fleet, catalog.select(namespaces.subject(&fleet.metadata)), options)
                    } else {
                        None
                    }
                })
                .collect();
            match reasons.as_deref() {
                Some([]) => note(&format!(".{role}"), overridden),
                Some([reason, ..]) => note(
                    &format!(".{role}"),
                    &format!("it has no effect on any of its fleets; for {}, {reason}", served[0].name()),
                ),
                None => {}
            }
        }
        let is_automatic = |fleet: &&CelldFleet| {
            fleet.spec.capacity.as_ref().is_some_and(|policy| policy.mode == CapacityMode::Automatic)
        };
        if binding.automatic_scale_in.is_some() {
            let served = fleets_served(&|other| other.automatic_scale_in.is_some());
            if served.is_empty() {
                note(".automaticScaleIn", overridden);
            } else if !served.iter().any(is_automatic) {
                note(".automaticScaleIn", "none of its fleets has capacity.mode Automatic");
            }
        }
        if binding.replace_disks_without_evidence.is_some() {
            let served = fleets_served(&|other| other.replace_disks_without_evidence.is_some());
            if served.is_empty() {
                note(".replaceDisksWithoutEvidence", overridden);
            } else if served.iter().all(|fleet| fleet.layout() != Layout::Persistent) {
                note(".replaceDisksWithoutEvidence", "none of its fleets is a PersistentFleet");
            }
        }
    }
    let is_empty = |index: &usize| {
        fleets.iter().all(|fleet| config.rollout.wave_of(namespaces.subject(&fleet.metadata)) != *index)
    };
    let empty_waves = (0..config.rollout.waves.len()).filter(is_empty);
    found.extend(
        empty_waves
            .map(|index| Unused { field: format!("rollout.waves[{index}]"), message: "it has no fleet".to_owned() }),
    );
    found
}

/// Returns the reason why the fleet's plugins for this role have no effect on it, or `None` if they may have one.
fn why_no_effect(role: Role, fleet: &CelldFleet, policies: Policies, options: &Options) -> Option<&'static str> {
    if role != Role::Render {
        return match Effect::of(role, fleet, true) {
            Effect::Absent(why) => Some(why),
            _ if role == Role::Healing => Effect::ignored_healing_setting(fleet, &policies),
            _ => None,
        };
    }
    let builtin = Policies { render: vec![policies.baseline.clone()], ..policies.clone() };
    let [own, builtin] =
        [policies, builtin].map(|policies| render_new(&policies, fleet, options).ok().map(|rendered| rendered.objects));
    (own? == builtin?).then_some("it renders what the built-in does")
}
