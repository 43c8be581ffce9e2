//! Reviews whether added members took any load, so that one hot cell cannot grow a fleet to its maximum.

use std::collections::BTreeMap;

use celld_sdk::{Timestamp, api::fleet::Capacity};
use serde::{Deserialize, Serialize};

use crate::{
    history::{History, Window},
    observation::{Id, Load, Member, amount},
};

/// With this many ineffective additions in a row, growth stops.
pub const MAX_STRIKES: u8 = 2;

/// The load of each member before an addition.
pub type Baseline = BTreeMap<Id, Load>;

/// The review of the latest addition.
#[derive(Serialize, Deserialize)]
pub struct Review {
    baseline: Baseline,
    pub target: u32,
    improved: Option<bool>,
    /// The window since `improved` last changed.
    verdict_clock: Option<Window>,
    /// The window that keeps running when `improved` changes.
    overall_clock: Option<Window>,
}

impl Review {
    pub fn new(baseline: Baseline, target: u32) -> Self {
        Self { baseline, target, improved: None, verdict_clock: None, overall_clock: None }
    }

    pub fn reset_clocks(&mut self) {
        self.improved = None;
        self.verdict_clock = None;
        self.overall_clock = None;
    }

    fn has_improved(&self, policy: &Capacity, members: &[Member<'_>]) -> bool {
        let (existing, added): (Vec<_>, Vec<_>) =
            members.iter().partition(|member| self.baseline.contains_key(&member.id));
        let low = amount(policy.cpu_low_millicores);
        let before: u64 = self.baseline.values().map(|load| load.cpu).sum();
        let were_hot = self.baseline.values().filter(|load| load.is_hot(policy)).count();
        added.iter().any(|member| member.load.cpu >= low)
            || existing.iter().filter(|member| member.load.is_hot(policy)).count() < were_hot
            || members.iter().map(|member| member.load.cpu).sum::<u64>() > before + low.max(before / 10)
    }
}

/// Advances the open review by one observation. An observation that is not counted can drop the review or change its
/// result, but adds no sample.
pub fn run(history: &mut History, policy: &Capacity, members: &[Member<'_>], now: Timestamp, is_counted: bool) {
    let Some(mut review) = history.review.take() else { return };
    let is_intact = review.baseline.keys().all(|id| members.iter().any(|member| member.id == *id));
    if members.len() < review.target as usize || !is_intact {
        return;
    }
    let improved = review.has_improved(policy, members);
    let started = Window { since: now, samples: 0 };
    if review.improved.replace(improved) != Some(improved) {
        review.verdict_clock = Some(started);
    }
    review.overall_clock.get_or_insert(started);
    if is_counted {
        let samples = policy.min_samples;
        let seconds = policy.redistribution_observation_seconds;
        let is_settled = Window::extend(&mut review.verdict_clock, now).has_reached(samples, seconds, now);
        let is_mixed = Window::extend(&mut review.overall_clock, now).has_reached(2 * samples, 2 * seconds, now);
        if is_settled && improved {
            history.strikes = 0;
            return;
        }
        if is_settled || is_mixed {
            history.strikes = MAX_STRIKES.min(history.strikes + 1);
            if history.strikes < MAX_STRIKES {
                return;
            }
        }
    }
    history.review = Some(review);
}
