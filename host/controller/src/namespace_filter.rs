//! Which namespaces an install serves, where several divide a cluster between them.

use std::sync::Arc;

/// The namespaces of one install. With none named, it has them all.
#[derive(Clone, Debug, Default)]
pub struct NamespaceFilter(Arc<[String]>);

impl NamespaceFilter {
    /// These namespaces.
    pub fn of(namespaces: &[String]) -> Self {
        Self(namespaces.into())
    }

    /// Whether the install serves every namespace.
    pub fn is_whole_cluster(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether the install serves this one.
    pub fn has(&self, namespace: &str) -> bool {
        self.0.is_empty() || self.0.iter().any(|own| own == namespace)
    }
}
