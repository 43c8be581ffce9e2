//! The state that the policy keeps between observations.

use std::collections::BTreeMap;

use celld_sdk::{Timestamp, capacity::Input};
use serde::{Deserialize, Serialize};

use crate::{
    observation::Id,
    review::{Baseline, Review},
};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct History {
    /// The digest of `spec.capacity` at the last observation.
    pub policy: u64,
    /// The digest of the members' identities at the last observation.
    pub membership: u64,
    /// The time of the last observation that counted as a sample. At most one counts in each `sampleIntervalSeconds`.
    pub last_counted: Option<Timestamp>,
    /// The time since which the fleet has waited for a member to become useful.
    pub pending_since: Option<Timestamp>,
    /// The open window of high demand.
    pub high: Option<Window>,
    /// The open window of low demand.
    pub low: Option<Window>,
    /// The source times of each member's runtime report and metrics, in the last observation that counted.
    pub watermarks: BTreeMap<Id, (Timestamp, Timestamp)>,
    /// The load that caused the latest recommendation to grow. It becomes the review's baseline if the operator applies
    /// the recommendation.
    pub proposal: Option<Baseline>,
    pub review: Option<Review>,
    /// The number of additions in a row that did not take any load.
    pub strikes: u8,
    /// The time of the last action that has been taken into account.
    pub seen_action: Option<Timestamp>,
    pub previous: Option<Previous>,
    /// The time of the Go operator's history that was last imported.
    pub inherited_at: Option<Timestamp>,
}

/// A run of consecutive observations with the same result.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Window {
    pub since: Timestamp,
    pub samples: i32,
}

/// The last decision. It is repeated for an observation that comes too early to count.
#[derive(Clone, Serialize, Deserialize)]
pub struct Previous {
    pub reason: String,
    pub message: String,
    pub desired: u32,
    /// The numbers of useful, pending and covered members.
    pub counts: (u32, u32, u32),
}

impl Window {
    /// Adds a sample to the window, and opens the window first if it is closed.
    pub fn extend(window: &mut Option<Self>, now: Timestamp) -> Self {
        let window = window.get_or_insert(Self { since: now, samples: 0 });
        window.samples = window.samples.saturating_add(1);
        *window
    }

    pub fn has_reached(self, samples: i32, seconds: i32, now: Timestamp) -> bool {
        self.samples >= samples && now - self.since >= millis(seconds)
    }
}

pub fn millis(seconds: i32) -> Timestamp {
    Timestamp::from(seconds) * 1000
}

impl History {
    /// Closes both demand windows and resets the review's clocks. The strikes and the review itself are kept.
    pub fn restart(&mut self) {
        self.high = None;
        self.low = None;
        if let Some(review) = &mut self.review {
            review.reset_clocks();
        }
    }

    /// Updates the history if the operator has changed the replica count since the last call.
    pub fn note_action(&mut self, input: &Input) {
        let proposal = self.proposal.take();
        let Some(action) = input.last_action else { return };
        if self.seen_action == Some(action.at) {
            return;
        }
        self.seen_action = Some(action.at);
        self.high = None;
        if action.after > action.before {
            self.restart();
            self.pending_since = Some(action.at);
            if let Some(baseline) = proposal
                && !action.manual
            {
                self.review = Some(Review::new(baseline, action.after));
            }
        }
    }

    /// Returns the part of the history that must survive a restart of the operator. The windows are not part of it,
    /// because losing them only delays an action.
    pub fn durable_state(&self) -> (u8, Option<u32>, Option<Timestamp>) {
        (self.strikes, self.review.as_ref().map(|review| review.target), self.pending_since)
    }
}
