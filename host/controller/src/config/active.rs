//! Defines the configuration in force, as reconciles see it.

use std::sync::Arc;

use celld_catalog::Catalog;

use crate::sampler::Prometheus;

/// Holds the configuration in force. A reconcile uses one `ActiveConfig` from start to end, even if another is put in
/// force meanwhile.
pub struct ActiveConfig {
    /// This is the fingerprint of the configuration. It is empty if no configuration is in force, and then no plugin is
    /// loaded.
    pub id: String,
    /// Holds the plugins and the bindings of the configuration.
    pub catalog: Arc<Catalog>,
    /// Holds the earlier configurations that may still scale and heal fleets of later waves, each with its fingerprint.
    pub earlier: Vec<(String, Arc<Catalog>)>,
    pub(crate) prometheus: Option<Prometheus>,
}

impl ActiveConfig {
    pub(super) fn new(id: String, catalog: Arc<Catalog>, earlier: Vec<(String, Arc<Catalog>)>) -> Self {
        Self { id, prometheus: catalog.config.prometheus.as_ref().map(Prometheus::new), catalog, earlier }
    }

    /// Returns the placeholder that is used while no configuration is in force. Every plugin call fails with `cause`.
    pub(super) fn unavailable(cause: &str) -> Self {
        Self::new(String::new(), Arc::new(Catalog::unavailable(cause)), Vec::new())
    }

    pub(super) fn catalogs(&self) -> impl Iterator<Item = &Catalog> {
        self.earlier.iter().map(|(_, catalog)| &**catalog).chain([&*self.catalog])
    }
}
