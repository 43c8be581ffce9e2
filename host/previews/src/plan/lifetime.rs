//! Computes when a preview expires, and when it is deleted.

use celld_api::{
    CelldPreview, Time,
    fleet::ConditionType,
    preview::{PolicySpec, PreviewPhase, PreviewStatus, TtlReason, seconds},
    reservation::SeedPhase,
};
use celld_planner::seeding;
use jiff::{SignedDuration, Timestamp};

use super::state::PreviewState;

/// A day is long enough for someone to notice a mistyped `maxTTL` before any preview ends because of it.
const DEFAULT_MAX_TTL_GRACE_SECONDS: i64 = 24 * 60 * 60;

pub struct Lifetime {
    pub expires_at: Timestamp,
    pub delete_at: Option<Timestamp>,
    pub is_over: bool,
    /// The `TTL` condition reports this reason, and the message below.
    pub reason: TtlReason,
    pub message: String,
}

impl Lifetime {
    pub fn of(state: &PreviewState) -> Self {
        let preview = &state.preview;
        let policy = state.policy();
        let asked = preview.spec.ttl_seconds.map_or_else(|| default_ttl(policy), i64::from);
        let ttl = asked.min(longest_ttl(policy));
        let created = preview.metadata.creation_timestamp.as_ref();
        // A TTL below the minimum is reported as invalid, so the preview must live long enough for that report.
        let end_of_ttl = after(created.map_or(state.now, |time| time.0), ttl.max(*CelldPreview::TTL.start()));
        let wanted = if ttl < asked { capped_expiry(state, end_of_ttl) } else { end_of_ttl };
        // Once the status records the expiry, raising `ttlSeconds` has no effect.
        let recorded_expiry = preview
            .status
            .as_ref()
            .filter(|status| is_expiry_recorded(status))
            .and_then(|status| status.expires_at.map(Time::timestamp));
        let expires_at = recorded_expiry.or_else(|| seed_deadline(state)).unwrap_or(wanted);
        let is_over = recorded_expiry.is_some() || state.now >= expires_at;
        let (reason, message) = if is_over {
            (TtlReason::Expired, format!("The preview expired at {expires_at:.0}"))
        } else if expires_at != wanted {
            (
                TtlReason::AwaitingSeed,
                format!("A seed's deadline cannot move; once it has ended, the preview expires at {wanted:.0}"),
            )
        } else if wanted > end_of_ttl {
            let message = format!(
                "The lifetime of {asked} seconds is over the new maximum of {ttl}, so the preview expires at {wanted:.0}, \
                after a grace period"
            );
            (TtlReason::Capped, message)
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

impl PreviewState {
    /// Returns true if the preview is being deleted or has expired.
    pub fn is_ending(&self) -> bool {
        self.preview.metadata.deletion_timestamp.is_some() || Lifetime::of(self).is_over
    }
}

/// Returns the expiry of a preview whose lifetime the policy caps. If the status has promised a later time, the preview
/// keeps that time, up to the end of the grace period. The status then records the result, so the grace period does not
/// start again.
fn capped_expiry(state: &PreviewState, at_maximum: Timestamp) -> Timestamp {
    let promised = state.preview.status.as_ref().and_then(|status| status.expires_at).map(Time::timestamp);
    let configured = state.policy().and_then(|policy| seconds(policy.max_ttl_grace_period.as_ref()?));
    let whole_second = Timestamp::from_second(state.now.as_second()).unwrap_or(state.now);
    let end_of_grace = after(whole_second, configured.unwrap_or(DEFAULT_MAX_TTL_GRACE_SECONDS));
    promised.map_or(at_maximum, |promised| promised.min(end_of_grace).max(at_maximum))
}

/// Returns true if the status records that the preview has expired.
pub fn is_expiry_recorded(status: &PreviewStatus) -> bool {
    status.phase == Some(PreviewPhase::Expired)
        || status.condition(ConditionType::Ttl).is_some_and(|condition| condition.has_reason(TtlReason::Expired))
}

pub fn default_ttl(policy: Option<&PolicySpec>) -> i64 {
    let configured = policy.and_then(|policy| seconds(policy.default_ttl.as_ref()?));
    configured.unwrap_or(CelldPreview::DEFAULT_TTL).clamp(*CelldPreview::TTL.start(), longest_ttl(policy))
}

pub fn after(start: Timestamp, seconds: i64) -> Timestamp {
    start.saturating_add(SignedDuration::from_secs(seconds)).unwrap_or(Timestamp::MAX)
}

fn longest_ttl(policy: Option<&PolicySpec>) -> i64 {
    let (min, max) = CelldPreview::TTL.into_inner();
    policy.and_then(|policy| seconds(policy.max_ttl.as_ref()?)).unwrap_or(max).clamp(min, max)
}

/// Returns the deadline of a seed that has not ended. An executor treats that deadline as the preview's expiry.
fn seed_deadline(state: &PreviewState) -> Option<Timestamp> {
    let child = state.own_child()?;
    let has_ended = match state.seed() {
        Some(stored) => {
            let phase = stored.status.as_ref().and_then(|status| status.phase);
            matches!(phase, Some(SeedPhase::Failed | SeedPhase::Canceled)) || seeding::is_open(child, stored)
        }
        None => state.preview.status.as_ref().is_some_and(|status| status.seed_phase == Some(SeedPhase::Succeeded)),
    };
    if has_ended {
        return None;
    }
    child.spec.storage.initialization.as_ref()?.deadline.parse().ok()
}
