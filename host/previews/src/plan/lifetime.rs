//! When a preview expires, and when it is deleted.

use celld_api::{
    CelldPreview, Time,
    fleet::ConditionType,
    preview::{PolicySpec, PreviewPhase, PreviewStatus, TtlReason, seconds},
    reservation::SeedPhase,
};
use celld_planner::seeding;
use jiff::{SignedDuration, Timestamp};

use super::state::PreviewState;

pub struct Lifetime {
    pub expires_at: Timestamp,
    pub delete_at: Option<Timestamp>,
    pub is_over: bool,
    /// For the condition.
    pub reason: TtlReason,
    pub message: String,
}

impl Lifetime {
    pub fn of(state: &PreviewState) -> Self {
        let (preview, policy) = (&state.preview, state.policy());
        let asked = preview.spec.ttl_seconds.map_or_else(|| default_ttl(policy), i64::from);
        let (ttl, created) = (asked.min(longest(policy)), preview.metadata.creation_timestamp.as_ref());
        // One that is too short is reported as invalid, and needs the time to be.
        let wanted = after(created.map_or(state.now, |time| time.0), ttl.max(*CelldPreview::TTL.start()));
        // A raise that comes too late brings nothing back.
        let ended = preview
            .status
            .as_ref()
            .filter(|status| is_recorded(status))
            .and_then(|status| status.expires_at.map(Time::timestamp));
        let expires_at = ended.or_else(|| deadline(state)).unwrap_or(wanted);
        let is_over = ended.is_some() || state.now >= expires_at;
        let (reason, message) = if is_over {
            (TtlReason::Expired, format!("The preview expired at {expires_at:.0}"))
        } else if expires_at != wanted {
            (
                TtlReason::AwaitingSeed,
                format!("A seed's deadline cannot move; once it has ended, the preview expires at {wanted:.0}"),
            )
        } else if ttl < asked {
            (TtlReason::Capped, format!("The lifetime of {asked} seconds is capped at the maximum of {ttl}"))
        } else {
            (
                TtlReason::Active,
                format!("The preview expires at {expires_at:.0}; raise spec.ttlSeconds to keep it longer"),
            )
        };
        let grace = policy.and_then(|policy| seconds(policy.expired_grace_period.as_ref()?));
        Self { expires_at, delete_at: grace.map(|grace| after(expires_at, grace)), is_over, reason, message }
    }
}

/// Whether a status has told of the expiry.
pub fn is_recorded(status: &PreviewStatus) -> bool {
    status.phase == Some(PreviewPhase::Expired)
        || status.condition(ConditionType::Ttl).is_some_and(|it| it.has_reason(TtlReason::Expired))
}

pub fn default_ttl(policy: Option<&PolicySpec>) -> i64 {
    let named = policy.and_then(|policy| seconds(policy.default_ttl.as_ref()?));
    named.unwrap_or(CelldPreview::DEFAULT_TTL).clamp(*CelldPreview::TTL.start(), longest(policy))
}

pub fn after(start: Timestamp, seconds: i64) -> Timestamp {
    start.saturating_add(SignedDuration::from_secs(seconds)).unwrap_or(Timestamp::MAX)
}

fn longest(policy: Option<&PolicySpec>) -> i64 {
    let (least, most) = CelldPreview::TTL.into_inner();
    policy.and_then(|policy| seconds(policy.max_ttl.as_ref()?)).unwrap_or(most).clamp(least, most)
}

/// The deadline of a seed that has not ended. An executor holds it to be the preview's expiry.
fn deadline(state: &PreviewState) -> Option<Timestamp> {
    let child = state.own_child()?;
    let has_succeeded =
        || state.preview.status.as_ref().is_some_and(|status| status.seed_phase == Some(SeedPhase::Succeeded));
    let has_ended = state.seed().map_or_else(has_succeeded, |stored| {
        let phase = stored.status.as_ref().and_then(|status| status.phase);
        matches!(phase, Some(SeedPhase::Failed | SeedPhase::Canceled)) || seeding::is_open(child, stored)
    });
    child.spec.storage.initialization.as_ref().filter(|_| !has_ended)?.deadline.parse().ok()
}
