//! Configures how a change of policy reaches the fleets.

use std::{num::NonZeroUsize, time::Duration};

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Selector, Span, Subject};

/// The pace and the order in which fleets take a change of policy.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase", expecting = "a mapping")]
pub struct Rollout {
    /// The most fleets that change at once. The default is 1. A new fleet, a fleet whose spec is edited, and an unready
    /// fleet that the change may fix do not wait for this limit.
    pub max_concurrent: NonZeroUsize,
    /// How long a changing fleet may go without a member becoming Ready before the rollout halts. The default is 15m.
    pub progress_deadline: Span,
    /// If true, no further fleet begins its change. A new fleet, a fleet whose spec is edited, and an unready fleet
    /// that the change may fix still take the change.
    pub paused: bool,
    /// Groups of fleets, in order. A fleet is in the first wave that matches it. Fleets that match no wave go last.
    pub waves: Vec<Wave>,
}

/// A group of fleets that takes a change before the next group does.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a mapping with name and match")]
pub struct Wave {
    /// The name of the wave, as it is shown in a fleet's status.
    pub name: String,
    /// Selects the fleets of the wave. An empty selector matches every fleet that is not in an earlier wave.
    #[serde(default, rename = "match")]
    pub selector: Selector,
    /// How long each fleet of the wave must stay healthy after its change before the next wave begins.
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
    /// The name of the last wave, which holds the fleets that match no configured wave.
    pub const LAST_WAVE: &str = "remaining";

    /// Returns the index of the first wave that matches the fleet, or the number of waves if none matches.
    pub fn wave_of(&self, fleet: Subject<'_>) -> usize {
        self.waves.iter().position(|wave| wave.selector.matches(fleet)).unwrap_or(self.waves.len())
    }

    /// Returns the soak time of the wave with this index.
    pub fn soak(&self, wave: usize) -> Duration {
        self.waves.get(wave).and_then(|wave| wave.soak).map_or(Duration::ZERO, |soak| soak.0)
    }

    /// Returns the name of the wave with this index, or `None` if no waves are configured.
    pub fn wave_name(&self, number: usize) -> Option<&str> {
        if self.waves.is_empty() {
            return None;
        }
        Some(self.waves.get(number).map_or(Self::LAST_WAVE, |wave| &wave.name))
    }
}
