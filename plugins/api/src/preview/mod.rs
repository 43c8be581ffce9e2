//! The CelldPreview resource.

mod census;
mod policy;
mod reasons;
mod status;

use std::ops::RangeInclusive;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

pub use self::{census::*, policy::*, reasons::*, status::*};
use crate::{
    crd::{patterns, rules},
    field::{accessors, resource},
    fleet::SeedSelection,
};

/// A CelldPreview runs a short-lived fleet of one member, with its own storage prefix and URL. Its settings come from
/// the pool of a parent fleet.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
pub struct CelldPreview {
    /// metadata is the standard object metadata.
    #[serde(default)]
    #[schemars(skip)]
    pub metadata: ObjectMeta,
    /// spec is the desired state of the preview.
    pub spec: PreviewSpec,
    /// status is the state of the preview as the operator last saw it.
    pub status: Option<PreviewStatus>,
}

resource!(CelldPreview, "celldpreviews", NamespaceResourceScope, status);
accessors!(CelldPreview);

/// Describes the desired state of a preview.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = rules::preview()))]
pub struct PreviewSpec {
    /// fleetRef names the parent fleet, which must be in the same namespace and have spec.previews. The parent is fixed
    /// at creation.
    pub fleet_ref: ParentRef,
    /// source names the branch or pull request that the preview shows.
    #[schemars(length(min = 1, max = 256))]
    pub source: String,
    /// revision names the commit that the preview shows. The operator does not check that this commit is what runs.
    /// A change of revision, like any change of the spec, wakes a sleeping preview.
    #[schemars(length(max = 256))]
    pub revision: Option<String>,
    /// ttlSeconds is the preview's lifetime, counted from its creation. It can be raised but not lowered. If it is
    /// unset, the operator fills in the CelldPreviewPolicy's default, or else 86400.
    #[schemars(range(min = 60, max = 604_800))]
    pub ttl_seconds: Option<i32>,
    /// seed selects cells to copy into the preview before its member first starts. It is fixed at creation.
    pub seed: Option<SeedSelection>,
    /// owner is the user whose limit the preview counts against. If it is unset, the webhook fills in the user who
    /// creates the preview.
    #[schemars(length(min = 1, max = 512))]
    pub owner: Option<String>,
    /// workspace is the workspace whose limit the preview counts against. The default is the CelldPreviewPolicy's first
    /// workspace.
    #[schemars(length(min = 1, max = 63), pattern(patterns::DNS_LABEL))]
    pub workspace: Option<String>,
    /// sleepAfterIdle is how long the preview may go without a request before it sleeps, such as 30m, or 0s for never.
    /// The default comes from the CelldPreviewPolicy. A preview sleeps only if a router can wake it.
    #[schemars(length(max = 32))]
    pub sleep_after_idle: Option<String>,
}

/// Names the fleet whose pool a preview is made from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ParentRef {
    /// name is the name of the parent fleet.
    #[schemars(length(min = 1, max = 253), pattern(patterns::OBJECT_NAME))]
    pub name: String,
}

impl CelldPreview {
    /// A preview's lifetime in seconds must be in this range.
    pub const TTL: RangeInclusive<i64> = 60..=604_800;
    /// This lifetime in seconds applies if neither the preview nor a policy sets one.
    pub const DEFAULT_TTL: i64 = 86_400;
    /// This is the shortest `sleepAfterIdle`, in seconds. The router reports activity four times in that time.
    pub const LEAST_IDLE: i64 = 10;

    /// Returns the name of the preview's fleet, which is also its storage prefix and the start of its host name.
    pub fn fleet_name(&self) -> String {
        format!("p-{}", self.uid().replace('-', ""))
    }
}

/// Returns the seconds in a duration such as `90s`, `1h30m` or `7d`, or `None` if the text is not a duration.
pub fn seconds(text: &str) -> Option<i64> {
    if !(1..=32).contains(&text.len()) {
        return None;
    }
    let part_seconds = |part: &str| {
        let (unit, factor) =
            [('s', 1), ('m', 60), ('h', 3600), ('d', 86_400)].into_iter().find(|(unit, _)| part.ends_with(*unit))?;
        let digits =
            part.strip_suffix(unit).filter(|digits| digits.len() <= 6 && digits.bytes().all(|b| b.is_ascii_digit()))?;
        Some(digits.parse::<i64>().ok()? * factor)
    };
    text.split_inclusive(['s', 'm', 'h', 'd']).map(part_seconds).sum()
}

#[cfg(test)]
mod tests {
    #[test]
    fn durations_are_whole_numbers_with_units() {
        assert_eq!(["0s", "90s", "1h30m", "7d"].map(super::seconds), [0, 90, 5400, 604_800].map(Some));
        assert_eq!(["", "10", "m", "-1s", "+1s", "1.5h", "5ms", "1234567s", "é"].map(super::seconds), [None; 9]);
    }
}
