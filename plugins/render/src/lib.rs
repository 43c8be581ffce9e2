//! The built-in render policy: a fleet's workload, Services, policies, disruption budget and route.
//!
//! Any change to the Pod template, even to the order of a list, restarts every member of every fleet.

mod egress;
mod env;
mod mesh;
mod metadata;
mod network_policy;
mod peers;
mod placement;
mod pod;
mod routing;
mod services;
mod store;
mod workload;

use celld_sdk::{
    Result,
    api::fleet::Layout,
    render::{Input, Objects, RenderPolicy},
};
use serde::Deserialize;

/// The built-in policy. It has no settings.
#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Builtin {}

impl RenderPolicy for Builtin {
    fn render(&self, input: &Input, objects: &mut Objects) -> Result<()> {
        let fleet = &input.fleet;
        objects.insert(&network_policy::render(input)?)?;
        objects.insert(&workload::disruption_budget(fleet))?;
        objects.insert(&services::application(fleet))?;
        objects.insert(&services::peers(fleet))?;
        mesh::render(input, objects)?;
        routing::render(input, objects)?;
        if fleet.spec.runtime_image.is_none() {
            return Ok(());
        }
        match fleet.layout() {
            Layout::Deployment => objects.insert(&workload::deployment(input)),
            Layout::Ordered | Layout::Persistent => objects.insert(&workload::stateful_set(input)),
        }
    }
}
