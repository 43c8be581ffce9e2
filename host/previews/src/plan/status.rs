//! Builds a preview's status, and the Events for a change of that status.

use celld_api::{
    Time,
    fleet::ConditionType,
    names::{APPLICATION_PORT, PREVIEW_PARENT_UID, PREVIEW_SEED_RESERVATION, PREVIEW_URL},
    preview::{PreviewEventReason, PreviewPhase, PreviewReason, PreviewStatus, TtlReason},
    reservation::SeedPhase,
};
use celld_events::Event;
use celld_planner::status::{Conditions, MESSAGE_BYTES, POLL};

use super::{
    action::{Action, PreviewEvent, Report},
    child, lifetime,
    planner::{PhaseReport, Planner},
    sleep::SleepState,
};

const NO_ROUTER: &str = "sleepAfterIdle has no effect, because this namespace has no router to wake the preview; set router.enabled in the chart";

pub(super) fn report(planner: Planner<'_>, mut phase: PhaseReport, sleep: &SleepState) -> Result<Report, Box<Action>> {
    let state = planner.state;
    let old = planner.status().cloned().unwrap_or_default();
    if sleep.slept_at.is_some() && phase.phase != PreviewPhase::Blocked {
        let message = "The preview is idle, and has no member until its next request".to_owned();
        phase = PhaseReport { phase: PreviewPhase::Sleeping, reason: PreviewReason::Sleeping.to_string(), message };
    }
    let status = build(planner, &phase, sleep, &old);
    // The Events are published before the status is written, so a crash between the two loses neither.
    for event in events(planner, &old, &status) {
        planner.publish_event(event)?;
    }
    // No watch shows when a seed's source, a missing permission or a failing plugin has been fixed.
    let is_polled = state.refusal.is_some()
        || !planner.results.errors.is_empty()
        || phase.reason == PreviewReason::SeedBlocked.as_ref();
    let times =
        [Some(planner.lifetime.expires_at), planner.lifetime.delete_at, sleep.due, is_polled.then(|| state.now + POLL)];
    Ok(Report {
        status: (status != old).then(|| status.into()),
        wake_at: times.into_iter().flatten().filter(|at| *at > state.now).min(),
    })
}

fn build(planner: Planner<'_>, phase: &PhaseReport, sleep: &SleepState, old: &PreviewStatus) -> PreviewStatus {
    let Planner { state, preview, lifetime, .. } = planner;
    let name = preview.fleet_name();
    let annotation = |key| preview.annotation(key).map(str::to_owned);
    let mut conditions = Conditions::new(&old.conditions, &preview.metadata, state.now);
    let message = celld_text::clean(&phase.message, MESSAGE_BYTES);
    conditions.set(ConditionType::Ready, (phase.phase == PreviewPhase::Ready).into(), &phase.reason, &message);
    conditions.set(ConditionType::Ttl, (!lifetime.is_over).into(), lifetime.reason, &lifetime.message);
    if sleep.lacks_router {
        conditions.set(ConditionType::CanSleep, false.into(), PreviewEventReason::NoRouter, NO_ROUTER);
    } else {
        conditions.remove(ConditionType::CanSleep.as_ref());
    }
    let storage = state.own_child().cloned().or_else(|| child::derive(state)).map(|child| child.spec.storage.url());
    let recorded_url = if state.has_begun_fleet_creation() { old.storage_url.clone() } else { None };
    let seed_phase = match state.seed() {
        Some(stored) => stored.status.as_ref().and_then(|status| status.phase).unwrap_or(SeedPhase::Pending),
        None if old.seed_phase == Some(SeedPhase::Succeeded) => SeedPhase::Succeeded,
        None => SeedPhase::Pending,
    };
    PreviewStatus {
        phase: Some(phase.phase),
        conditions: conditions.into_list(),
        observed_generation: preview.metadata.generation,
        endpoint: Some(format!("http://{name}.{}.svc:{APPLICATION_PORT}", preview.namespace())),
        fleet_name: Some(name),
        url: annotation(PREVIEW_URL),
        storage_url: recorded_url.or(storage),
        parent_fleet_name: Some(preview.spec.fleet_ref.name.clone()),
        parent_fleet_uid: annotation(PREVIEW_PARENT_UID),
        seed_reservation: annotation(PREVIEW_SEED_RESERVATION),
        seed_phase: preview.spec.seed.as_ref().map(|_| seed_phase),
        expires_at: Some(lifetime.expires_at.into()),
        delete_at: lifetime.delete_at.map(Time::from),
        last_activity: if sleep.was_deployed_or_edited { Some(state.now.into()) } else { old.last_activity },
        slept_at: sleep.slept_at.map(Time::from),
        sleep_after_idle_seconds: sleep.idle,
    }
}

fn events(planner: Planner<'_>, old: &PreviewStatus, new: &PreviewStatus) -> Vec<PreviewEvent> {
    let Planner { state, preview, lifetime, .. } = planner;
    let policy = state.related.policy.as_ref().map(|policy| (policy.uid(), policy.metadata.generation));
    let transition_id = serde_json::json!([preview.metadata.generation, policy, new.expires_at]).to_string();
    let mut events = Vec::new();
    if lifetime.is_over && !lifetime::is_expiry_recorded(old) {
        events.push(PreviewEvent::new(
            preview,
            Event::normal(PreviewEventReason::Expired, &lifetime.message),
            "Expire",
            "",
        ));
    }
    if let Some(before) = old.expires_at.map(Time::timestamp).filter(|before| *before < lifetime.expires_at) {
        let note = format!("The expiry has moved from {before:.0} to {:.0}", lifetime.expires_at);
        events.push(PreviewEvent::new(
            preview,
            Event::normal(PreviewEventReason::ExpiryExtended, &note),
            "ExtendTTL",
            &transition_id,
        ));
    }
    if lifetime.reason == TtlReason::Capped
        && old.condition(ConditionType::Ttl).is_none_or(|condition| condition.message != lifetime.message)
    {
        events.push(PreviewEvent::new(
            preview,
            Event::warning(PreviewEventReason::TtlCapped, &lifetime.message),
            "CapTTL",
            &transition_id,
        ));
    }
    if new.condition(ConditionType::CanSleep).is_some() && old.condition(ConditionType::CanSleep).is_none() {
        events.push(PreviewEvent::new(preview, Event::warning(PreviewEventReason::NoRouter, NO_ROUTER), "Sleep", ""));
    }
    events
}
