//! What the previews of a namespace use of its policy's quotas.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{Amounts, PolicySpec};
use crate::Quantity;

/// Stands for an owner or a workspace that is not named.
const UNNAMED: &str = "-";

/// Tells a validation plugin how one preview counts against the policy's limits.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Usage {
    /// Holds the preview's `spec.owner`.
    pub owner: Option<String>,
    /// Holds the preview's `spec.workspace`.
    pub workspace: Option<String>,
    /// Holds the requests of the preview's member.
    pub requests: Amounts,
    /// True if the preview's fleet has been created.
    pub has_fleet: bool,
}

/// Holds the `extra` of a validation plugin's input, for a preview in a namespace that has a policy.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Census {
    /// Describes the preview that is being checked.
    pub own: Usage,
    /// Lists the namespace's other previews that have a fleet, and then the older previews that wait for one, oldest
    /// first. The list is empty once the preview that is being checked has its fleet.
    pub others: Vec<Usage>,
}

/// Adds up what several previews use.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Totals {
    /// Holds the number of previews of each owner.
    pub by_owner: BTreeMap<String, usize>,
    /// Holds the number of previews in each workspace.
    pub by_workspace: BTreeMap<String, usize>,
    /// Holds the sum of the CPU requests, in thousandths of a core.
    pub cpu_millis: i128,
    /// Holds the sum of the memory requests, in thousandths of a byte.
    pub memory_millis: i128,
}

/// Holds the `extra` that `validate` gives the built-in validation plugin. It has totals in place of a list, so that the
/// input for each of a thousand previews stays small.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct CensusWithTotals {
    /// Describes the preview that is being checked.
    pub own: Usage,
    /// Lists other previews, as [`Census::others`] does.
    pub others: Vec<Usage>,
    /// Adds up the previews that count against the quotas, and that `others` does not list.
    pub totals: Totals,
}

impl Usage {
    /// Returns the owner that the preview counts against.
    pub fn counted_owner(&self) -> &str {
        self.owner.as_deref().unwrap_or(UNNAMED)
    }

    /// Returns the workspace that the preview counts against.
    pub fn counted_workspace<'a>(&'a self, policy: &'a PolicySpec) -> &'a str {
        self.workspace.as_ref().or(policy.workspaces.first()).map_or(UNNAMED, String::as_str)
    }
}

impl Totals {
    /// Adds one preview.
    pub fn add(&mut self, usage: &Usage, policy: &PolicySpec) {
        *self.by_owner.entry(usage.counted_owner().to_owned()).or_default() += 1;
        *self.by_workspace.entry(usage.counted_workspace(policy).to_owned()).or_default() += 1;
        [self.cpu_millis, self.memory_millis] = self.requests_with(usage);
    }

    /// Returns the sums of the CPU and the memory requests if this preview were added.
    pub fn requests_with(&self, usage: &Usage) -> [i128; 2] {
        let millis = |text: &Option<String>| text.as_ref()?.parse().ok().map(Quantity::millis);
        [
            self.cpu_millis.saturating_add(millis(&usage.requests.cpu).unwrap_or_default()),
            self.memory_millis.saturating_add(millis(&usage.requests.memory).unwrap_or_default()),
        ]
    }

    /// Returns the sums of the requests, with the counts of only this preview's owner and workspace.
    #[must_use]
    pub fn for_preview(&self, usage: &Usage, policy: &PolicySpec) -> Self {
        let only = |counts: &BTreeMap<String, usize>, name: &str| {
            counts.get(name).map(|count| (name.to_owned(), *count)).into_iter().collect()
        };
        Self {
            by_owner: only(&self.by_owner, usage.counted_owner()),
            by_workspace: only(&self.by_workspace, usage.counted_workspace(policy)),
            ..*self
        }
    }
}
