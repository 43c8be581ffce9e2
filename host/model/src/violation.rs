//! The names of the guard's rules, and the report of a broken one. The rules themselves are in the crate `celld-guard`.

use std::fmt;

/// Each variant names a rule of the guard, so that a refusal can say which rule a plugin's answer broke.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// An object is a manifest of its kind, with no metadata but name, namespace, labels and annotations.
    WellFormed,
    /// An object has no field that Kubernetes would drop.
    KnownFields,
    /// Objects are only of the kinds that a fleet has.
    Kind,
    /// Objects are in the fleet's namespace.
    Namespace,
    /// Objects have the fleet's names, and no object appears twice.
    Name,
    /// Objects and Pods carry the fleet's UID.
    OwnerLabel,
    /// Selectors select the fleet's members and nothing else.
    Selector,
    /// Every object that the spec calls for is present. Only the PodDisruptionBudget may be left out.
    Required,
    /// The workload's kind, claims, ordinals, service name and strategy follow the spec.
    WorkloadShape,
    /// Nothing from outside the fleet leads to port 8081.
    PeerPort,
    /// A custom pipeline changes only the fields that need no grant, or that it has a grant for.
    AllowList,
    /// A Pod is force-deleted only two minutes past its `deletionTimestamp`.
    ForceDelete,
    /// A member is restarted only if it is stuck, or if the whole fleet is healthy.
    Restart,
    /// A disk is replaced only if it is lost, or if its member alone has long been down and the evidence points at it.
    ReplaceDisk,
}

/// A broken rule.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    /// The rule that is broken.
    pub rule: Rule,
    /// The path of the field, or the member, that breaks the rule.
    pub field: String,
    /// How the rule is broken, and what to do about it.
    pub detail: String,
}

impl Violation {
    /// Makes a violation. The field and the detail may quote a plugin, so both are made safe to show.
    pub fn new(rule: Rule, field: impl AsRef<str>, detail: impl AsRef<str>) -> Self {
        Self { rule, field: celld_text::clean(field.as_ref(), 400), detail: celld_text::clean(detail.as_ref(), 400) }
    }

    /// Makes a violation whose detail lists many fields. It has room for well over a hundred paths.
    pub fn listing(rule: Rule, first_field: &str, detail: &str) -> Self {
        Self { detail: celld_text::clean(detail, 12 << 10), ..Self::new(rule, first_field, "") }
    }
}

/// Returns a violation of the rule unless the condition holds.
pub fn ensure(holds: bool, rule: Rule, field: impl AsRef<str>, detail: &str) -> Result<(), Violation> {
    if holds { Ok(()) } else { Err(Violation::new(rule, field, detail)) }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::WellFormed => "well-formed",
            Self::KnownFields => "known-fields",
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
