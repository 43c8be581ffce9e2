//! Cluster objects, reduced to the fields that decisions read. The operator's caches hold them in this form.

mod child;
mod events;
mod metadata;
mod pod;
mod replacement_marker;
mod spec;
mod storage;

pub use self::{
    child::{Child, ChildCondition, ChildStatus},
    events::{latest_warning, volume_failure},
    metadata::{Version, controller, fleet_uid, is_controlled_by, owner_reference},
    pod::{Exit, PodFacts, image_digest},
    replacement_marker::ReplacementMarker,
    spec::{Spec, celld_container},
    storage::{ClaimFacts, ClaimSize, StorageClassFacts},
};
