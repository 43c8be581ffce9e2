//! The render role, in which a plugin turns a fleet into Kubernetes objects.

use celld_api::CelldFleet;
use serde::{Deserialize, de::DeserializeOwned};

pub use self::wit::OperatorFacts;
use crate::{
    Result,
    bindings::{Exported, render::exports::celld::policy::render as wit},
    call::{parse_extra, parse_fleet, with_policy},
};
pub use crate::{objects::Objects, pod::Pod};

/// A render policy is one stage of a render pipeline.
pub trait RenderPolicy: DeserializeOwned {
    /// Checks the settings once, when the plugin is loaded.
    fn check(&self) -> Result<()> {
        Ok(())
    }

    /// Edits the objects that earlier stages rendered.
    fn render(&self, input: &Input, objects: &mut Objects) -> Result<()>;
}

/// Holds the facts that a render stage works from.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Input {
    /// Holds the fleet, without its status.
    pub fleet: CelldFleet,
    /// Describes the operator's installation.
    pub operator: OperatorFacts,
    /// Names the fleet's reservation.
    pub reservation: String,
    /// True while the fleet joins or leaves a mesh.
    pub mesh_transition: bool,
    /// Says what the namespace's preview router does for the fleet, if anything.
    pub router: Option<Router>,
    /// Says how long the router lets a request wait for a wake. It is zero unless the fleet's route leads to the router.
    pub wake_seconds: u32,
    /// True if a Pod's first address in this cluster is an IPv6 address.
    pub is_ipv6: bool,
    /// True if Pods in this cluster may have addresses that celld takes for public.
    pub has_public_pod_addresses: bool,
    /// Holds all further facts as a JSON object, including those that this SDK does not know.
    pub extra_json: String,
}

impl Input {
    /// Parses the further facts, which `wit/render.wit` lists, as a `T`.
    pub fn read_extra<T: DeserializeOwned>(&self) -> Result<T> {
        parse_extra(&self.extra_json)
    }
}

/// Says what the preview router does for a fleet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Router {
    /// The router calls the fleet's application port.
    Calls,
    /// The router calls the fleet's application port, and the fleet's route leads to the router.
    Routes,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Extra {
    router: Option<Router>,
    wake_seconds: u32,
    ipv6: bool,
    public_pod_addresses: bool,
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
        let wit::Input { settings, fleet, operator, reservation, mesh_transition, objects, extra: extra_json } = input;
        with_policy(&settings, |policy: P| {
            let extra: Extra = parse_extra(&extra_json)?;
            let input = Input {
                fleet: parse_fleet(&fleet)?,
                operator,
                reservation,
                mesh_transition,
                router: extra.router,
                wake_seconds: extra.wake_seconds,
                is_ipv6: extra.ipv6,
                has_public_pod_addresses: extra.public_pod_addresses,
                extra_json,
            };
            let mut objects = Objects::from_json(objects)?;
            policy.render(&input, &mut objects)?;
            Ok(objects.into_json())
        })
    }
}
