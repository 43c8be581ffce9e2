//! Selects objects by their namespace, their labels, and the labels of their namespace.

use std::{collections::BTreeMap, sync::Arc};

use celld_text::matches_pattern;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use schemars::JsonSchema;
use serde::Deserialize;

/// The labels of an object.
pub type Labels = BTreeMap<String, String>;

/// Selects fleets by namespace and label.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase", expecting = "a mapping")]
pub struct Selector {
    /// A fleet matches only if it is in one of these namespaces. A * in a name stands for any run of characters.
    pub namespaces: Option<Vec<String>>,
    /// A fleet matches only if its namespace has all of these labels.
    pub namespace_labels: Labels,
    /// A fleet matches only if it has all of these labels.
    pub labels: Labels,
}

/// All that a selector reads of one object.
#[derive(Clone, Copy, Debug, Default)]
pub struct Subject<'a> {
    /// The name of the object's namespace.
    pub namespace: &'a str,
    /// The labels of that namespace, or `None` if they are not known.
    pub namespace_labels: Option<&'a Labels>,
    /// The object's own labels.
    pub labels: Option<&'a Labels>,
}

/// The labels of each namespace that is known. A clone is cheap, and does not see later changes.
#[derive(Clone, Debug, Default)]
pub struct Namespaces(Arc<BTreeMap<String, Arc<Labels>>>);

impl Selector {
    /// Returns true if the object matches. A namespace whose labels are not known counts as having none.
    pub fn matches(&self, subject: Subject<'_>) -> bool {
        self.matches_object(subject) && has_all(subject.namespace_labels, &self.namespace_labels)
    }

    /// Returns true if the result depends on labels of the namespace that are not known.
    pub fn is_undecided(&self, subject: Subject<'_>) -> bool {
        subject.namespace_labels.is_none() && !self.namespace_labels.is_empty() && self.matches_object(subject)
    }

    fn matches_object(&self, subject: Subject<'_>) -> bool {
        let is_in_namespace = match &self.namespaces {
            Some(patterns) => patterns.iter().any(|pattern| matches_pattern(pattern, subject.namespace)),
            None => true,
        };
        is_in_namespace && has_all(subject.labels, &self.labels)
    }
}

fn has_all(labels: Option<&Labels>, wanted: &Labels) -> bool {
    wanted.iter().all(|(key, value)| labels.and_then(|labels| labels.get(key)) == Some(value))
}

impl<'a> Subject<'a> {
    /// Describes an object that has no labels, in a namespace whose labels are not known.
    pub fn in_namespace(namespace: &'a str) -> Self {
        Self { namespace, ..Self::default() }
    }
}

impl Namespaces {
    /// Returns what a selector reads of the object with this metadata.
    pub fn subject<'a>(&'a self, metadata: &'a ObjectMeta) -> Subject<'a> {
        let namespace = metadata.namespace.as_deref().unwrap_or_default();
        Subject { namespace, namespace_labels: self.labels(namespace), labels: metadata.labels.as_ref() }
    }

    /// Returns the labels of a namespace, or `None` if the namespace is not known.
    pub fn labels(&self, namespace: &str) -> Option<&Labels> {
        self.0.get(namespace).map(|labels| &**labels)
    }

    /// Adds a namespace, or replaces its labels.
    pub fn insert(&mut self, namespace: &str, labels: Labels) {
        Arc::make_mut(&mut self.0).insert(namespace.to_owned(), Arc::new(labels));
    }

    /// Forgets a namespace.
    pub fn remove(&mut self, namespace: &str) {
        Arc::make_mut(&mut self.0).remove(namespace);
    }
}
