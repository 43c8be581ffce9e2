//! Checks custom resources against their CRD as an API server would, for the commands that have no cluster.

mod admission;
mod fault;
mod schema;

pub use admission::{Admitted, Definition};
pub use fault::Fault;
