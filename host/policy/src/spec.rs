//! Reports the guard's check of a fleet's spec as findings, beside those of the validation plugins.

use celld_api::{CelldFleet, fleet::Part};
use celld_catalog::config::Consent;
use celld_guard::SpecFault;
use celld_manifest::path;
use celld_model::{Observed, Rendered};

use crate::{digests::is_spec_edited, validate::Finding};

/// Checks a fleet that is being created, or that replaces `old`. A value that the old version has too is only a warning.
pub fn check_spec(fleet: &CelldFleet, old: Option<&CelldFleet>, consent: &Consent) -> Vec<Finding> {
    let earlier = old.map(|old| faults(old, consent)).unwrap_or_default();
    let describe = |fault: SpecFault| {
        // An egress rule is the same rule if it has only moved in its list.
        let is_same = |other: &SpecFault| *other == fault || !fault.egress.is_empty() && other.egress == fault.egress;
        let is_in_use = earlier.iter().any(is_same);
        finding(&fault, !is_in_use)
    };
    faults(fleet, consent).into_iter().map(describe).collect()
}

/// Returns the errors of a stored fleet. Egress is no error if this spec has been rendered before, or if the fleet's
/// NetworkPolicy already allows it. So withdrawing consent blocks no running fleet.
pub fn check_stored_spec(observed: &Observed, consent: &Consent) -> Vec<Finding> {
    let record = observed.rollout_status().map(|status| &status.record).filter(|record| !record.spec.is_empty());
    let live = observed.children.get(&Part::NetworkPolicy);
    let is_in_use = |fault: &SpecFault| {
        let was_rendered = record.is_some_and(|record| !is_spec_edited(&observed.fleet, record));
        let is_open = live.is_some_and(|live| fault.egress.iter().all(|egress| egress.is_allowed_by(live)));
        !fault.egress.is_empty() && (was_rendered || is_open)
    };
    // A pool's faults block its previews, and not the fleet itself.
    let is_error = |fault: &SpecFault| !is_in_use(fault) && !path::is_within(&fault.field, "spec.previews");
    faults(&observed.fleet, consent).into_iter().filter(is_error).map(|fault| finding(&fault, true)).collect()
}

/// Takes the egress that lacks consent out of the objects of a fleet that is not valid. If a deleted NetworkPolicy were
/// restored with such egress, the egress would count as in use from then on.
pub fn without_refused_egress(rendered: Rendered, fleet: &CelldFleet, consent: &Consent) -> Rendered {
    let refused: Vec<_> = faults(fleet, consent).into_iter().flat_map(|fault| fault.egress).collect();
    let mut objects = rendered.objects;
    let rules = objects.get_mut(&Part::NetworkPolicy).and_then(|policy| policy["spec"]["egress"].as_array_mut());
    if let Some(rules) = rules {
        rules.retain(|rule| !refused.iter().any(|destination| destination.is_target_of(rule)));
    }
    Rendered::new(objects, rendered.routing_error)
}

fn faults(fleet: &CelldFleet, consent: &Consent) -> Vec<SpecFault> {
    celld_guard::check_spec(&fleet.spec, consent.egress(fleet.namespace()))
}

fn finding(fault: &SpecFault, is_error: bool) -> Finding {
    Finding {
        plugin: celld_catalog::BUILTIN.to_owned(),
        is_error,
        field: celld_text::clean(&fault.field, celld_text::MESSAGE_BYTES),
        key: fault.key.to_owned(),
        params: Vec::new(),
        message: fault.message.to_owned(),
        remedy: fault.remedy.to_owned(),
    }
}
