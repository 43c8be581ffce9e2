//! The configuration in force, as reconciles see it.

use std::sync::Arc;

use celld_catalog::Catalog;

use crate::sampler::Prometheus;

/// One reconcile works with one of these from start to end, even if another is put in force meanwhile.
pub struct ActiveConfig {
    /// The fingerprint of the configuration. It is empty if none is in force, and then no plugin is loaded.
    pub id: String,
    /// The plugins of the configuration, and its bindings.
    pub catalog: Arc<Catalog>,
    /// The earlier configurations that may still scale and heal fleets of later waves, each with its fingerprint.
    pub earlier: Vec<(String, Arc<Catalog>)>,
    pub(crate) prometheus: Option<Prometheus>,
}

impl ActiveConfig {
    pub(super) fn new(id: String, catalog: Arc<Catalog>, earlier: Vec<(String, Arc<Catalog>)>) -> Self {
        Self { id, prometheus: catalog.config.prometheus.as_ref().map(Prometheus::new), catalog, earlier }
    }

    /// Makes the stand-in for when no configuration is in force. Every plugin call fails with this cause.
    pub(super) fn unavailable(cause: &str) -> Self {
        Self::new(String::new(), Arc::new(Catalog::unavailable(cause)), Vec::new())
    }

    pub(super) fn catalogs(&self) -> impl Iterator<Item = &Catalog> {
        self.earlier.iter().map(|(_, catalog)| &**catalog).chain([&*self.catalog])
    }
}
