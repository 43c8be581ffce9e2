//! The checks between a plugin's answer and the cluster.

mod allow_list;
mod capacity;
mod claims;
mod disks;
mod healing;
mod ownership;
mod parse;
mod peer_port;
mod pipeline;
mod reserved;
mod workload;

use std::fmt;

use celld_sandbox::text;

pub(crate) use self::parse::read;
pub use self::pipeline::{Stage, render};
pub use self::{
    capacity::{CountDecision, Members, limit_count},
    claims::{Risk, at_risk},
    healing::{FORCE_DELETE_AFTER, RepairApproval, check_disk_removal, check_repair, counts_down_time},
};

/// A rule of the guard.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// An object is a manifest of its kind, with no metadata but name, namespace, labels and annotations.
    WellFormed,
    /// Only the kinds that a fleet has.
    Kind,
    /// Objects are in the fleet's namespace.
    Namespace,
    /// Objects have the fleet's names, once each.
    Name,
    /// Objects and Pods carry the fleet's UID.
    OwnerLabel,
    /// Selectors select the fleet's members and nothing else.
    Selector,
    /// Every object that the spec calls for is there, the budget aside.
    Required,
    /// The workload's kind, claims, ordinals, service name and strategy follow the spec.
    WorkloadShape,
    /// Nothing from outside the fleet leads to port 8081.
    PeerPort,
    /// A custom pipeline changes only what it is trusted with.
    AllowList,
    /// A Pod is force-deleted only two minutes past its `deletionTimestamp`.
    ForceDelete,
    /// A member is restarted only if it is stuck, or if the whole fleet is well.
    Restart,
    /// A disk is replaced only if it is lost, or if its member alone has long been down and the evidence points at it.
    ReplaceDisk,
}

/// A broken rule.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    /// The rule.
    pub rule: Rule,
    /// Where it is broken.
    pub field: String,
    /// How, and what to do.
    pub detail: String,
}

impl Violation {
    /// Both texts may quote a plugin, and are cleaned.
    fn new(rule: Rule, field: impl AsRef<str>, detail: impl AsRef<str>) -> Self {
        Self { rule, field: text::clean(field.as_ref(), 400), detail: text::clean(detail.as_ref(), 400) }
    }
}

/// A reason goes into status as it is, and state into an annotation.
pub(crate) fn check_reason_and_state(reason: &str, state: Option<&str>) -> Result<(), Violation> {
    let is_word = reason.len() <= 64
        && reason.starts_with(|c: char| c.is_ascii_alphabetic())
        && reason.bytes().all(|b| b.is_ascii_alphanumeric());
    ensure(is_word, Rule::WellFormed, "reason", "this is not one word; use up to 64 letters and digits")?;
    let is_json = state.is_none_or(|data| serde_json::from_str::<serde::de::IgnoredAny>(data).is_ok());
    ensure(is_json, Rule::WellFormed, "state.data", "this is not JSON; return one JSON document")
}

fn ensure(holds: bool, rule: Rule, field: impl AsRef<str>, detail: &str) -> Result<(), Violation> {
    if holds { Ok(()) } else { Err(Violation::new(rule, field, detail)) }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::WellFormed => "well-formed",
            Self::Kind => "kind",
            Self::Namespace => "namespace",
            Self::Name => "name",
            Self::OwnerLabel => "owner-label",
            Self::Selector => "selector",
            Self::Required => "required",
            Self::WorkloadShape => "workload-shape",
            Self::PeerPort => "peer-port",
            Self::AllowList => "allow-list",
            Self::ForceDelete => "force-delete",
            Self::Restart => "restart",
            Self::ReplaceDisk => "replace-disk",
        })
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the rule {}, at {}: {}", self.rule, self.field, self.detail)
    }
}
