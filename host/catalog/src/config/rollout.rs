//! How a change of policy reaches the fleets.

use std::{num::NonZeroUsize, time::Duration};

use celld_api::CelldFleet;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Selector, Span};

/// The pace and the order of a change.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase", expecting = "a mapping")]
pub struct Rollout {
    /// How many fleets change at once; 1 by default.
    pub max_concurrent: NonZeroUsize,
    /// How long a fleet may go without a member turning Ready before it halts the rest; 15m by default.
    pub progress_deadline: Span,
    /// Lets no further fleet begin.
    pub paused: bool,
    /// Groups of fleets, in order. A fleet is in the first that matches it, and those in none come last.
    pub waves: Vec<Wave>,
}

/// A group of fleets that takes a change before the next does.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a mapping with name and match")]
pub struct Wave {
    /// Names it in status.
    pub name: String,
    /// Its fleets; all that are left if it is empty.
    #[serde(default, rename = "match")]
    pub selector: Selector,
    /// How long each of them must stay well after its change before the next wave begins.
    pub soak: Option<Span>,
}

impl Default for Rollout {
    fn default() -> Self {
        Self {
            max_concurrent: NonZeroUsize::MIN,
            progress_deadline: Span(Duration::from_mins(15)),
            paused: false,
            waves: Vec::new(),
        }
    }
}

impl Rollout {
    /// The name of the wave of fleets that match no other.
    pub const LAST_WAVE: &str = "remaining";

    /// The number of a fleet's wave.
    pub fn wave_of(&self, fleet: &CelldFleet) -> usize {
        let has_fleet = |wave: &Wave| wave.selector.matches(fleet.namespace(), fleet.metadata.labels.as_ref());
        self.waves.iter().position(has_fleet).unwrap_or(self.waves.len())
    }

    /// The name of the wave with this number, if there are waves.
    pub fn wave_name(&self, number: usize) -> Option<&str> {
        (!self.waves.is_empty()).then(|| self.waves.get(number).map_or(Self::LAST_WAVE, |wave| &wave.name))
    }
}
