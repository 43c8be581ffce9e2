//! A request for the records of the operator's decisions.

use k8s_openapi::{ByteString, apimachinery::pkg::apis::meta::v1::ObjectMeta};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Time,
    field::{accessors, resource},
};

/// A CelldExplanation requests the operator's decision records for a fleet or a preview in the same namespace. The
/// records include literal env values. `celld-operator explain` creates, reads and deletes the request. The operator
/// deletes any request that is left for a minute.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
pub struct CelldExplanation {
    /// metadata is the standard object metadata.
    #[serde(default)]
    #[schemars(skip)]
    pub metadata: ObjectMeta,
    /// spec names the fleet or the preview to explain.
    pub spec: ExplanationSpec,
    /// status holds the decision records that the operator returned.
    pub status: Option<ExplanationStatus>,
}

resource!(CelldExplanation, "celldexplanations", NamespaceResourceScope, status);
accessors!(CelldExplanation);

/// Names the fleet or the preview to explain.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ExplanationSpec {
    /// name is the name of the fleet or the preview to explain.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
}

/// Holds the decision records that the operator returned.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ExplanationStatus {
    /// since is when the operator process that answered began to keep records.
    #[schemars(extend("format" = "date-time"))]
    pub since: Time,
    /// records holds the decision records as gzipped JSON lines, oldest first.
    #[schemars(with = "String", extend("format" = "byte"))]
    pub records: ByteString,
}
