//! Selects the namespaces that an install serves, when several installs share a cluster.

use std::sync::Arc;

/// Lists the namespaces that one install serves. An empty list means all namespaces.
#[derive(Clone, Debug, Default)]
pub struct NamespaceFilter(Arc<[String]>);

impl NamespaceFilter {
    /// Creates a filter for these namespaces.
    pub fn of(namespaces: &[String]) -> Self {
        Self(namespaces.into())
    }

    /// Returns true if the install serves every namespace.
    pub fn is_whole_cluster(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns true if the install serves this namespace.
    pub fn has(&self, namespace: &str) -> bool {
        self.0.is_empty() || self.0.iter().any(|own| own == namespace)
    }
}
