//! Reports the result of each load in the cluster, and notices when the ConfigMap that holds the report changes.

use std::sync::Arc;

use celld_catalog::{LoadReport, LoadState, Saved};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Api, Client, api::ListParams};
use tokio::sync::Notify;

use super::{
    acceptance::Acceptance,
    active::ActiveConfig,
    source::{ConfigSource, DesiredConfig},
};
use crate::cache::Store;

/// Returns the report for a source that has not been loaded yet.
pub fn initial(source: &ConfigSource) -> LoadReport {
    match source {
        ConfigSource::BuiltIns => LoadReport::default(),
        ConfigSource::File(file) => LoadReport { file: Some(file.display().to_string()), ..LoadReport::default() },
        ConfigSource::ConfigMap(name) => LoadReport { config_map: Some(name.clone()), ..LoadReport::default() },
    }
}

/// Records the result of a load in the report. `active` is the configuration that is active after the load.
pub fn update(report: &mut LoadReport, desired: &DesiredConfig, acceptance: &Acceptance, active: &ActiveConfig) {
    report.text_digest = desired.text.as_ref().ok().map(|text| LoadReport::digest_of(&text.text));
    report.in_force.clone_from(&active.id);
    let errors = if let Acceptance::Rejected(cause) = acceptance {
        report.state = LoadState::Rejected;
        vec![cause.to_string()]
    } else {
        report.state = LoadState::Accepted;
        active.catalog.failures().map(|(_, failure)| failure.to_string()).collect()
    };
    report.errors = bounded(&errors);
    report.warnings = bounded(&active.warnings);
}

/// All annotations of an object share 256 KiB.
fn bounded(sentences: &[String]) -> Vec<String> {
    sentences.iter().take(16).map(|sentence| celld_text::clean(sentence, 4096)).collect()
}

/// Watches the ConfigMap of the saved configuration, and notifies of each change to it, a deletion included.
pub fn watch_saved(client: &Client, namespace: &str) -> Arc<Notify> {
    let changed = Arc::new(Notify::new());
    let notify = changed.clone();
    let api = Api::<ConfigMap>::namespaced(client.clone(), namespace);
    tokio::spawn(async move {
        let selectors = ListParams::default().fields(&format!("metadata.name={}", Saved::CONFIG_MAP));
        let store = Store::default();
        store.watch(api, selectors, |_| Some((String::new(), ())), |_| notify.notify_one()).await;
    });
    changed
}
