//! The CelldPreview resource.

mod policy;
mod reasons;
mod status;

use std::ops::RangeInclusive;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

pub use self::{policy::*, reasons::*, status::*};
use crate::{
    crd::{patterns, rules},
    field::{accessors, resource},
    fleet::SeedSelection,
};

/// A short-lived fleet of one member, with a storage prefix and a URL of its own, from another fleet's pool.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
pub struct CelldPreview {
    /// The standard object metadata.
    #[serde(default)]
    #[schemars(skip)]
    pub metadata: ObjectMeta,
    /// What is asked for.
    pub spec: PreviewSpec,
    /// What the operator last saw.
    pub status: Option<PreviewStatus>,
}

resource!(CelldPreview, "celldpreviews", NamespaceResourceScope, status);
accessors!(CelldPreview);

/// What is asked for.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = rules::preview()))]
pub struct PreviewSpec {
    /// The parent: a fleet of this namespace that has spec.previews. Fixed at creation.
    pub fleet_ref: ParentRef,
    /// The branch or pull request, for people.
    #[schemars(length(min = 1, max = 256))]
    pub source: String,
    /// The commit, for people. Nothing checks that it is what runs.
    #[schemars(length(max = 256))]
    pub revision: Option<String>,
    /// The lifetime, from creation. It may be raised. When unset, the operator fills in the policy's default, or
    /// else 86400.
    #[schemars(range(min = 60, max = 604_800))]
    pub ttl_seconds: Option<i32>,
    /// Cells to copy in before the first start. Fixed at creation.
    pub seed: Option<SeedSelection>,
    /// The user whose limit it counts against. When unset, the webhook fills in whoever creates it.
    #[schemars(length(min = 1, max = 512))]
    pub owner: Option<String>,
    /// The workspace whose limit it counts against. When unset, the first of the policy's.
    #[schemars(length(min = 1, max = 63), pattern(patterns::DNS_LABEL))]
    pub workspace: Option<String>,
    /// How long it may go without a request before it sleeps, such as 30m; 0s for never. When unset, the policy's.
    /// It sleeps only where a router can wake it.
    #[schemars(length(max = 32))]
    pub sleep_after_idle: Option<String>,
}

/// The fleet whose pool a preview comes from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ParentRef {
    /// Its name.
    #[schemars(length(min = 1, max = 253), pattern(patterns::OBJECT_NAME))]
    pub name: String,
}

impl CelldPreview {
    /// The lifetimes that a preview may have, in seconds.
    pub const TTL: RangeInclusive<i64> = 60..=604_800;
    /// The lifetime when neither the preview nor a policy names one.
    pub const DEFAULT_TTL: i64 = 86_400;
    /// The shortest `sleepAfterIdle` in seconds. The router reports activity four times in that.
    pub const LEAST_IDLE: i64 = 10;

    /// The name of its fleet, which is also its storage prefix and the start of its host name.
    pub fn fleet_name(&self) -> String {
        format!("p-{}", self.uid().replace('-', ""))
    }
}

/// The seconds in a duration such as `90s`, `1h30m` or `7d`.
pub fn seconds(text: &str) -> Option<i64> {
    let part = |part: &str| {
        let (unit, factor) =
            [('s', 1), ('m', 60), ('h', 3600), ('d', 86_400)].into_iter().find(|(unit, _)| part.ends_with(*unit))?;
        let digits =
            part.strip_suffix(unit).filter(|digits| digits.len() <= 6 && digits.bytes().all(|b| b.is_ascii_digit()))?;
        Some(digits.parse::<i64>().ok()? * factor)
    };
    (1..=32).contains(&text.len()).then(|| text.split_inclusive(['s', 'm', 'h', 'd']).map(part).sum()).flatten()
}

#[cfg(test)]
mod tests {
    #[test]
    fn durations_are_whole_numbers_with_units() {
        assert_eq!(["0s", "90s", "1h30m", "7d"].map(super::seconds), [0, 90, 5400, 604_800].map(Some));
        assert_eq!(["", "10", "m", "-1s", "+1s", "1.5h", "5ms", "1234567s", "é"].map(super::seconds), [None; 9]);
    }
}
