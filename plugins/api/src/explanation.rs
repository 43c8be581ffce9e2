//! A request for the records of the operator's decisions.

use k8s_openapi::{ByteString, apimachinery::pkg::apis::meta::v1::ObjectMeta};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Time,
    field::{accessors, resource},
};

/// Asks the operator for its records on a fleet or a preview of this namespace, which hold literal env values.
/// `celld-operator explain` makes one, reads it and deletes it. The operator deletes any that is left for a minute.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
pub struct CelldExplanation {
    /// The standard object metadata.
    #[serde(default)]
    #[schemars(skip)]
    pub metadata: ObjectMeta,
    /// The question.
    pub spec: ExplanationSpec,
    /// The answer.
    pub status: Option<ExplanationStatus>,
}

resource!(CelldExplanation, "celldexplanations", NamespaceResourceScope, status);
accessors!(CelldExplanation);

/// The question.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ExplanationSpec {
    /// The name of the fleet or the preview.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
}

/// The answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ExplanationStatus {
    /// When the process that answered began to keep records.
    #[schemars(extend("format" = "date-time"))]
    pub since: Time,
    /// The records, oldest first, as JSON lines in gzip.
    #[schemars(with = "String", extend("format" = "byte"))]
    pub records: ByteString,
}
