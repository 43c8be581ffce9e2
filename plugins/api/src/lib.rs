//! The `celld.eric.dev/v1alpha1` resources, shared by plugins and the host.
//!
//! The doc comments on the resource types become the descriptions in the generated CRDs.
//!
//! Some fields that a spec may leave out are not `Option`s: `placement`, `region`, `zone`, `credentialsSecretName`, an
//! endpoint's `egress`, and the Pod selector of a routing source. Such a field is then empty, and is still serialized,
//! because a plugin compiled against WIT 1.0.0 may require it.

pub mod address;
pub mod crd;
pub mod env;
pub mod explanation;
pub mod fleet;
pub mod healing;
pub mod names;
pub mod preview;
pub mod quantity;
pub mod reservation;

mod field;
mod location;
mod reason;
mod time;

pub use explanation::CelldExplanation;
pub use fleet::CelldFleet;
pub use location::Location;
pub use preview::{CelldPreview, CelldPreviewPolicy};
pub use quantity::Quantity;
pub use reason::Reason;
pub use reservation::CelldStorageReservation;
pub use time::Time;

/// Every resource of this crate is in this API group.
pub const GROUP: &str = "celld.eric.dev";
/// The API server serves only this version of the resources.
pub const VERSION: &str = "v1alpha1";
/// Every resource of this crate has this `apiVersion`.
pub const API_VERSION: &str = "celld.eric.dev/v1alpha1";
