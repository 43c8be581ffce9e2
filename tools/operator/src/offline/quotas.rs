//! Adds up the previews that are ahead of each preview in a namespace's quotas.
//!
//! A validation plugin gets a list of all those previews, so the time to check a file grows with the square of their
//! number. The built-in plugin also accepts totals, which take one pass over the previews.

use std::collections::HashMap;

use anyhow::{Result, anyhow};
use celld_api::{
    CelldPreview,
    preview::{CensusWithTotals, Totals},
};
use celld_catalog::{BUILTIN, Catalog};
use celld_policy::{Request, record::Recorder};
use celld_previews::plan::{Quotas, RelatedObjects, validation_request};
use celld_sandbox::{Role, validation::Operation};
use jiff::Timestamp;

/// The keys of the built-in plugin's findings about a quota start with this.
const QUOTA_KEYS: &str = "celld.preview.quota.";

/// Returns a map from the name of each preview that waits for a fleet to the JSON that the built-in plugin gets as its
/// `extra`. `namespace` has all the objects of one namespace. A name that several previews have is left out.
pub fn totals_by_preview(catalog: &Catalog, namespace: &RelatedObjects) -> Result<HashMap<String, String>> {
    let Some(policy) = &namespace.policy else { return Ok(HashMap::new()) };
    let builtin = [catalog.get(Role::Validation, BUILTIN)];
    let only_policy = RelatedObjects { policy: Some(policy.clone()), ..RelatedObjects::default() };
    let exceeds_a_quota = |preview: &CelldPreview, extra: String| {
        let request = validation_request(Timestamp::now(), Operation::Reconcile, preview, None, &only_policy, false);
        let (findings, errors) =
            celld_policy::validate(&builtin, &Request { extra, ..request }, &mut Recorder::disabled());
        match errors.first() {
            Some(error) => Err(anyhow!("cannot check the preview {}: {error}", preview.name())),
            None => Ok(findings.iter().any(|finding| finding.key.starts_with(QUOTA_KEYS))),
        }
    };

    let quotas = Quotas::of(namespace);
    let mut totals = Totals::default();
    let mut extras = HashMap::new();
    let mut repeated_names = Vec::new();
    for preview in quotas.counted_previews() {
        let own = quotas.usage(preview);
        if !own.has_fleet {
            let totals = totals.for_preview(&own, &policy.spec);
            let extra = serde_json::to_string(&CensusWithTotals { own: own.clone(), others: Vec::new(), totals })?;
            if extras.insert(preview.name().to_owned(), extra.clone()).is_some() {
                repeated_names.push(preview.name());
            }
            if exceeds_a_quota(preview, extra)? {
                continue;
            }
        }
        totals.add(&own, &policy.spec);
    }
    for name in repeated_names {
        extras.remove(name);
    }
    Ok(extras)
}
