//! The names of the guard's rules, and the report of a broken one. The rules themselves are in the crate `celld-guard`.

use std::fmt;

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
    pub fn new(rule: Rule, field: impl AsRef<str>, detail: impl AsRef<str>) -> Self {
        Self { rule, field: celld_text::clean(field.as_ref(), 400), detail: celld_text::clean(detail.as_ref(), 400) }
    }
}

/// Gives a violation of the rule unless the condition holds.
pub fn ensure(holds: bool, rule: Rule, field: impl AsRef<str>, detail: &str) -> Result<(), Violation> {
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
