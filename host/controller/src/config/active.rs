//! Defines the active configuration, as reconciles see it.

use std::sync::Arc;

use celld_catalog::Catalog;

use crate::sampler::Prometheus;

/// A reconcile uses one `ActiveConfig` from start to end, even if another configuration is activated meanwhile.
pub struct ActiveConfig {
    /// The fingerprint of the configuration. It is empty if no configuration is active, and then no plugin is loaded.
    pub id: String,
    /// The catalog selects the plugins that serve each fleet.
    pub catalog: Arc<Catalog>,
    /// The earlier configurations that may still scale and heal fleets of later waves, each with its fingerprint.
    pub earlier: Vec<(String, Arc<Catalog>)>,
    /// A sentence for each value of the configuration that has no effect.
    pub(crate) warnings: Vec<String>,
    pub(crate) prometheus: Option<Prometheus>,
}

impl ActiveConfig {
    pub(super) fn new(id: String, catalog: Arc<Catalog>, earlier: Vec<(String, Arc<Catalog>)>) -> Self {
        Self {
            id,
            prometheus: catalog.config.prometheus.as_ref().map(Prometheus::new),
            catalog,
            earlier,
            warnings: Vec::new(),
        }
    }

    /// Returns the placeholder that is used while no configuration is active. Every plugin call fails with `cause`.
    pub(super) fn unavailable(cause: &str) -> Self {
        Self::new(String::new(), Arc::new(Catalog::unavailable(cause)), Vec::new())
    }

    pub(super) fn catalogs(&self) -> impl Iterator<Item = &Catalog> {
        self.earlier.iter().map(|(_, catalog)| &**catalog).chain([&*self.catalog])
    }
}
