//! The zones and the nodes that members may run on.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_with::skip_serializing_none;

use crate::{crd::patterns, field::is_zero};

/// Sets the zones that members may run in, and how members are spread.
// The default value, whose `az_count` is zero, stands for a spec that has no placement.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Placement {
    /// zones lists the zones that members may run in, as the node label topology.kubernetes.io/zone names them. On
    /// plain AWS S3, each zone must be in storage.region. Without zones, members may run on any node.
    #[serde(default)]
    #[schemars(skip_serializing_if = "is_zero", length(min = 1, max = 6), inner(length(min = 1, max = 63)))]
    #[schemars(extend("x-kubernetes-list-type" = "set"))]
    pub zones: Vec<String>,
    /// azCount may be left out. If it is set, it must equal the number of entries in placement.zones.
    #[serde(default)]
    #[schemars(skip_serializing_if = "is_zero", range(min = 1, max = 6))]
    pub az_count: i32,
    /// mode sets how members are spread. Strict requires at most one member on a node, and a balance between the
    /// listed zones. Relaxed only prefers both. In either mode, members stay within placement.zones.
    #[serde(default)]
    pub mode: PlacementMode,
}

/// Fills in `azCount` if it is left out.
impl<'de> Deserialize<'de> for Placement {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Written {
            zones: Vec<String>,
            az_count: Option<i32>,
            mode: PlacementMode,
        }
        let Written { zones, az_count, mode } = Written::deserialize(deserializer)?;
        let zone_count = i32::try_from(zones.len().max(1)).unwrap_or(i32::MAX);
        Ok(Self { zones, az_count: az_count.unwrap_or(zone_count), mode })
    }
}

impl Placement {
    /// Returns true if the fleet's spec has no placement.
    pub fn is_absent(&self) -> bool {
        *self == Self::default()
    }
}

/// Sets how strictly members are spread over zones and nodes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum PlacementMode {
    /// Balanced zones and separate nodes are required.
    #[default]
    Strict,
    /// Balanced zones and separate nodes are preferred.
    Relaxed,
}

/// Each entry lets members run on nodes that have one taint.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Toleration {
    /// key is the taint's key. Keys under node.kubernetes.io are refused, as they could keep a member on a dead node.
    #[schemars(length(max = 317), pattern(patterns::QUALIFIED_NAME))]
    pub key: String,
    /// operator is Equal, the default, to match the taint's value, or Exists to match any value.
    #[schemars(extend("enum" = ["Equal", "Exists"]))]
    pub operator: Option<String>,
    /// value is the taint's value, for the operator Equal.
    #[schemars(length(max = 63), pattern(patterns::LABEL_VALUE))]
    pub value: Option<String>,
    /// effect is the taint's effect. By default, the toleration matches every effect.
    #[schemars(extend("enum" = ["NoSchedule", "PreferNoSchedule", "NoExecute"]))]
    pub effect: Option<String>,
    /// tolerationSeconds is how long a member stays on a node after the node gets a NoExecute taint. By default, the
    /// member stays.
    pub toleration_seconds: Option<i64>,
}
