//! The parts of a configuration that do nothing for a set of fleets.

use std::sync::Arc;

use celld_api::{
    CelldFleet,
    fleet::{CapacityMode, Layout},
};
use celld_catalog::{BUILTIN, Catalog, Policies, config::Binding};
use celld_model::Options;
use celld_policy::{Effect, record::Recorder, render};
use celld_sandbox::Role;
use serde::Serialize;

/// A binding, one of its keys, or a wave, with why it does nothing.
#[derive(Clone, Debug, Serialize)]
pub struct Unused {
    /// Its path in the configuration.
    pub field: String,
    /// Why.
    pub message: String,
}

/// This blocks.
pub fn unused(fleets: &[Arc<CelldFleet>], catalog: &Catalog, options: &Options) -> Vec<Unused> {
    let (config, mut found) = (&catalog.config, Vec::new());
    let matches = |binding: &Binding, fleet: &CelldFleet| {
        binding.selector.matches(fleet.namespace(), fleet.metadata.labels.as_ref())
    };
    for (index, binding) in config.bindings.iter().enumerate() {
        let mut note = |key: &str, message: &str| {
            found.push(Unused { field: format!("bindings[{index}]{key}"), message: message.to_owned() });
        };
        let own: Vec<_> = fleets.iter().filter(|fleet| matches(binding, fleet)).collect();
        if own.is_empty() {
            note("", "it matches no fleet");
            continue;
        }
        // The fleets for which this is the first binding with some key.
        let won = |has_key: &dyn Fn(&Binding) -> bool| -> Vec<&CelldFleet> {
            let is_taken = |fleet: &CelldFleet| {
                config.bindings[..index].iter().any(|earlier| has_key(earlier) && matches(earlier, fleet))
            };
            own.iter().map(|fleet| &***fleet).filter(|fleet| !is_taken(fleet)).collect()
        };
        let overridden = "an earlier binding has this key for every fleet that it matches";
        for role in
            [Role::Render, Role::Capacity, Role::Healing].into_iter().filter(|role| !binding.names(*role).is_empty())
        {
            let served = won(&|other| !other.names(role).is_empty());
            // Naming the built-in exempts fleets from later bindings, which is an effect.
            let is_custom = binding.names(role).iter().any(|name| name != BUILTIN);
            let reasons: Option<Vec<_>> =
                served.iter().map(|fleet| idleness(role, fleet, catalog, options).filter(|_| is_custom)).collect();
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
        match binding.automatic_scale_in.map(|_| won(&|other| other.automatic_scale_in.is_some())) {
            Some(served) if served.is_empty() => note(".automaticScaleIn", overridden),
            Some(served) if !served.iter().any(is_automatic) => {
                note(".automaticScaleIn", "none of its fleets has capacity.mode Automatic");
            }
            _ => {}
        }
        match binding
            .replace_disks_without_evidence
            .map(|_| won(&|other| other.replace_disks_without_evidence.is_some()))
        {
            Some(served) if served.is_empty() => note(".replaceDisksWithoutEvidence", overridden),
            Some(served) if served.iter().all(|fleet| fleet.layout() != Layout::Persistent) => {
                note(".replaceDisksWithoutEvidence", "none of its fleets is a PersistentFleet");
            }
            _ => {}
        }
    }
    let is_empty = |index: &usize| fleets.iter().all(|fleet| config.rollout.wave_of(fleet) != *index);
    let empty_waves = (0..config.rollout.waves.len()).filter(is_empty);
    found.extend(
        empty_waves
            .map(|index| Unused { field: format!("rollout.waves[{index}]"), message: "it has no fleet".to_owned() }),
    );
    found
}

fn idleness(role: Role, fleet: &CelldFleet, catalog: &Catalog, options: &Options) -> Option<&'static str> {
    let policies = catalog.select(fleet.namespace(), fleet.metadata.labels.as_ref());
    if role != Role::Render {
        return match Effect::of(role, fleet, true) {
            Effect::Absent(why) => Some(why),
            _ if role == Role::Healing => Effect::ignored_healing_setting(fleet, &policies),
            _ => None,
        };
    }
    let plain = Policies { render: vec![policies.baseline.clone()], ..policies.clone() };
    let [own, plain] = [policies, plain].map(|policies| {
        render(&policies, fleet, options, false, &mut Recorder::disabled()).ok().map(|rendered| rendered.objects)
    });
    (own? == plain?).then_some("it renders what the built-in does")
}
