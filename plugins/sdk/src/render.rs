//! The render role: from a fleet to its Kubernetes objects.

use celld_api::CelldFleet;
use serde::{Deserialize, de::DeserializeOwned};

pub use self::wit::OperatorFacts;
use crate::{
    Result,
    bindings::{Exported, render::exports::celld::policy::render as wit},
    call::{parse, parse_fleet, with_policy},
};
pub use crate::{objects::Objects, pod::Pod};

/// One stage of a render pipeline.
pub trait RenderPolicy: DeserializeOwned {
    /// Checks the settings once, when the plugin is loaded.
    fn check(&self) -> Result<()> {
        Ok(())
    }

    /// Edits the objects that earlier stages rendered.
    fn render(&self, input: &Input, objects: &mut Objects) -> Result<()>;
}

/// What a stage works from.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Input {
    /// The fleet, with no status.
    pub fleet: CelldFleet,
    /// Facts about the operator.
    pub operator: OperatorFacts,
    /// The name of the fleet's reservation.
    pub reservation: String,
    /// Whether the fleet is joining or leaving a mesh.
    pub mesh_transition: bool,
    /// What the preview router of the fleet's namespace does for it.
    pub router: Option<Router>,
}

/// What the preview router does for a fleet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Router {
    /// It calls the application's port.
    Calls,
    /// It does, and the fleet's route leads to it.
    Routes,
}

#[derive(Deserialize)]
struct Extra {
    router: Option<Router>,
}

/// Exports a [`RenderPolicy`] from the component.
#[macro_export]
macro_rules! export_render {
    ($policy:ty) => {
        $crate::export_world!(render, export_render_world, $policy);
    };
}

impl<P: RenderPolicy> wit::Guest for Exported<P> {
    fn check_settings(settings: String) -> std::result::Result<(), String> {
        with_policy(&settings, |policy: P| policy.check())
    }

    fn render(input: wit::Input) -> std::result::Result<Vec<String>, String> {
        let wit::Input { settings, fleet, operator, reservation, mesh_transition, objects, extra } = input;
        with_policy(&settings, |policy: P| {
            let Extra { router } = parse("the further facts", &extra)?;
            let input = Input { fleet: parse_fleet(&fleet)?, operator, reservation, mesh_transition, router };
            let mut objects = Objects::from_json(objects)?;
            policy.render(&input, &mut objects)?;
            Ok(objects.into_json())
        })
    }
}
