//! What the policy remembers between observations.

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
    /// Digests of the parameters and of the members, as last seen.
    pub policy: u64,
    pub membership: u64,
    pub last_counted: Option<Timestamp>,
    pub pending_since: Option<Timestamp>,
    pub high: Option<Window>,
    pub low: Option<Window>,
    /// The source times of each member's runtime report and metrics, in the last observation that counted.
    pub watermarks: BTreeMap<Id, (Timestamp, Timestamp)>,
    /// The load behind the latest recommendation to grow, for the review if it is applied.
    pub proposal: Option<Baseline>,
    pub review: Option<Review>,
    pub strikes: u8,
    /// The time of the last action that has been taken into account.
    pub seen_action: Option<Timestamp>,
    pub previous: Option<Previous>,
    /// The time of the Go operator's history that has been taken over.
    pub inherited_at: Option<Timestamp>,
}

/// A run of observations of one kind.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Window {
    pub since: Timestamp,
    pub samples: i32,
}

/// The last decision, which an early observation repeats.
#[derive(Clone, Serialize, Deserialize)]
pub struct Previous {
    pub reason: String,
    pub message: String,
    pub desired: u32,
    pub counts: (u32, u32, u32),
}

impl Window {
    /// Adds a sample to a window, which opens if it is closed.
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
    /// Closes both windows and zeroes the review's clocks. Strikes and the review itself stay.
    pub fn restart(&mut self) {
        (self.high, self.low) = (None, None);
        if let Some(review) = &mut self.review {
            review.reset_clocks();
        }
    }

    /// Takes in a change of count that the operator made since the last call.
    pub fn note_action(&mut self, input: &Input) {
        let proposal = self.proposal.take();
        let Some(action) = input.last_action.filter(|action| self.seen_action.replace(action.at) != Some(action.at))
        else {
            return;
        };
        self.high = None;
        if action.after > action.before {
            self.restart();
            self.pending_since = Some(action.at);
            if let Some(baseline) = proposal.filter(|_| !action.manual) {
                self.review = Some(Review::new(baseline, action.after));
            }
        }
    }

    /// What must survive a restart of the operator. Windows need not: losing them only delays an action.
    pub fn lasting(&self) -> (u8, Option<u32>, Option<Timestamp>) {
        (self.strikes, self.review.as_ref().map(|review| review.target), self.pending_since)
    }
}
