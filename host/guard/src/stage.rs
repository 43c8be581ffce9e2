//! One stage of a render pipeline, and what the fleet already runs with.

use std::{collections::BTreeMap, sync::Arc};

use celld_api::fleet::Part;
use celld_model::facts::Child;

use crate::{grant::Grant, parse::Output};

/// One plugin of a render pipeline, with what it returned.
pub struct Stage<'a> {
    /// The plugin's name in the configuration.
    pub plugin: &'a str,
    /// True if the plugin is the built-in renderer.
    pub is_builtin: bool,
    /// The entries of the plugin's `allow` list.
    pub grants: &'a [Grant],
    /// The manifests that the plugin returned, as JSON.
    pub documents: Vec<String>,
}

pub type ParsedStage<'a> = (&'a Stage<'a>, Output);

/// What a fleet already runs with. Refusing such a value would block the fleet and remove nothing, so some rules only
/// warn of it. The default describes a new fleet.
#[derive(Clone, Copy, Default)]
pub struct InUse<'a> {
    /// The fleet's live objects.
    pub objects: Option<&'a BTreeMap<Part, Arc<Child>>>,
    /// The digests of the rendered objects that the fleet has, and of those that it had under its previous pipeline. A
    /// revert must never be refused.
    pub applied_digests: [&'a str; 2],
    /// True if the fleet's objects came from the pipeline that is being checked.
    pub has_this_pipeline: bool,
}
