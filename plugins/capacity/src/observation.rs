//! Decides which samples can be trusted, and what demand they show.

use std::hash::{Hash, Hasher};

use celld_sdk::{
    Timestamp,
    api::fleet::Capacity,
    capacity::{Coverage, Input, Runtime, Sample, Usage},
};
use serde::{Deserialize, Serialize};

use crate::history::millis;

/// A digest of a member's identity. The full identities of a hundred members would fill the saved state.
pub type Id = u64;

/// A node's clock may run this far ahead of the operator's clock.
const SKEW_MS: Timestamp = 5000;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Load {
    pub cpu: u64,
    pub memory: u64,
    /// True if the member is short of memory, is draining, has paused rebalancing or has work waiting.
    pub strained: bool,
}

/// A member with fresh data from both its `/state` endpoint and Metrics Server.
pub struct Member<'a> {
    pub id: Id,
    pub sample: &'a Sample,
    pub load: Load,
    pub runtime_memory: u64,
    pub source_times: (Timestamp, Timestamp),
}

pub struct Observation<'a> {
    pub members: Vec<Member<'a>>,
    pub membership: u64,
    pub coverage: Coverage,
    pub is_complete: bool,
    /// The name of each member that is not useful, with the reason. A useful member is Ready and has a fresh `/state`.
    pub not_useful: Vec<String>,
    /// The name of each member that is not covered, with the reason. A covered member has fresh data from both sources.
    pub not_covered: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Demand {
    High,
    Low,
    Neutral,
}

impl Load {
    pub fn is_hot(self, policy: &Capacity) -> bool {
        self.strained || self.cpu >= amount(policy.cpu_high_millicores) || self.memory >= amount(policy.memory_high_mib)
    }

    pub fn is_quiet(self, policy: &Capacity) -> bool {
        !self.is_hot(policy)
            && self.cpu < amount(policy.cpu_low_millicores)
            && self.memory < amount(policy.memory_low_mib)
    }
}

pub fn amount(threshold: i32) -> u64 {
    threshold.unsigned_abs().into()
}

impl<'a> Observation<'a> {
    pub fn new(policy: &Capacity, input: &'a Input) -> Self {
        let mut members = Vec::new();
        let mut ids = Vec::new();
        let mut not_useful = Vec::new();
        let mut not_covered = Vec::new();
        let mut useful = 0_u32;
        for sample in &input.samples {
            let id = sample.identity.as_ref().map(digest).filter(|id| !ids.contains(id));
            ids.extend(id);
            let runtime = fresh_runtime(policy, input.now, sample)
                .and_then(|runtime| Ok((id.ok_or("the operator cannot tell it from another member")?, runtime)));
            let name = &sample.name;
            match (&runtime, sample.ready) {
                (Ok(_), true) => useful += 1,
                (_, false) => not_useful.push(format!("{name} is not Ready")),
                (Err(cause), true) => not_useful.push(format!("{name}, /state: {cause}")),
            }
            match (runtime, fresh_usage(policy, input.now, sample)) {
                (Ok((id, runtime)), Ok(usage)) => members.push(Member::new(id, sample, runtime, usage)),
                (Err(cause), _) => not_covered.push(format!("{name}, /state: {cause}")),
                (_, Err(cause)) => not_covered.push(format!("{name}, Metrics Server: {cause}")),
            }
        }
        ids.sort_unstable();
        let covered = u32::try_from(members.len()).unwrap_or(u32::MAX);
        Self {
            is_complete: not_covered.is_empty() && covered == input.applied,
            coverage: Coverage { useful, pending: input.applied.saturating_sub(useful), covered },
            membership: digest(&ids),
            members,
            not_useful,
            not_covered,
        }
    }

    pub fn demand(&self, policy: &Capacity, applied: u32) -> Demand {
        if applied < policy.min_replicas.unsigned_abs() || self.members.iter().any(|member| member.load.is_hot(policy))
        {
            Demand::High
        } else if self.members.iter().all(|member| member.load.is_quiet(policy)) {
            Demand::Low
        } else {
            Demand::Neutral
        }
    }
}

impl<'a> Member<'a> {
    fn new(id: Id, sample: &'a Sample, runtime: &Runtime, usage: &Usage) -> Self {
        let is_waiting = [runtime.capacity_waiting, runtime.activation_waiting, runtime.restoring] != [0; 3];
        let strained =
            runtime.pressured || !runtime.memory_headroom || runtime.draining || runtime.rebalance_paused || is_waiting;
        let load = Load { cpu: usage.cpu_millicores, memory: usage.memory_mib, strained };
        Self {
            id,
            sample,
            load,
            runtime_memory: runtime.memory_mib,
            source_times: (runtime.sampled_at, usage.sampled_at),
        }
    }
}

fn fresh_runtime<'a>(policy: &Capacity, now: Timestamp, sample: &'a Sample) -> Result<&'a Runtime, &'a str> {
    let runtime = sample.runtime.as_ref().map_err(String::as_str)?;
    check_age(policy, now, runtime.sampled_at, runtime.received_at, 0).map(|()| runtime)
}

fn fresh_usage<'a>(policy: &Capacity, now: Timestamp, sample: &'a Sample) -> Result<&'a Usage, &'a str> {
    let usage = sample.usage.as_ref().map_err(String::as_str)?;
    // Metrics Server reports the time between two of the kubelet's readings, which come 10 to 20 seconds apart. At a
    // resolution of 60 seconds, a window can therefore be up to 80 seconds.
    let longest_window_ms = amount(policy.max_window_seconds) * 1000 * 4 / 3;
    if !(amount(policy.min_window_seconds) * 1000..=longest_window_ms).contains(&usage.window_ms) {
        return Err("its averaging window is outside minWindowSeconds and maxWindowSeconds");
    }
    // Metrics Server serves the same sample until its next one, so the newest sample can be older than a whole window.
    let usual_age_ms = 2 * usage.window_ms.cast_signed();
    check_age(policy, now, usage.sampled_at, usage.received_at, usual_age_ms).map(|()| usage)
}

/// Checks that a sample is neither too old nor from the future. `usual_age_ms` is the age that even the newest sample of
/// its source can have, which counts instead of `maxAgeSeconds` if it is higher.
fn check_age(
    policy: &Capacity,
    now: Timestamp,
    sampled_at: Timestamp,
    received_at: Timestamp,
    usual_age_ms: i64,
) -> Result<(), &'static str> {
    let max_age_ms = millis(policy.max_age_seconds);
    if received_at > now || sampled_at > received_at + SKEW_MS {
        Err("its sample is dated in the future; check the node's clock")
    } else if received_at < now - max_age_ms || sampled_at < now - max_age_ms.max(usual_age_ms) {
        Err("its sample is older than maxAgeSeconds")
    } else {
        Ok(())
    }
}

/// Hashes a value with FNV-1a. The standard library's hasher may change between builds, and saved state outlives a
/// build.
pub fn digest(value: &impl Hash) -> u64 {
    struct Fnv(u64);
    impl Hasher for Fnv {
        fn write(&mut self, bytes: &[u8]) {
            self.0 = bytes.iter().fold(self.0, |hash, byte| (hash ^ u64::from(*byte)).wrapping_mul(0x0100_0000_01b3));
        }

        fn finish(&self) -> u64 {
            self.0
        }
    }
    let mut hasher = Fnv(0xcbf2_9ce4_8422_2325);
    value.hash(&mut hasher);
    hasher.finish()
}
