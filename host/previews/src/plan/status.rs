//! A preview's status, and the Events that go with a change of it.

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

pub(super) fn report(planner: Planner<'_>, mut phase: PhaseReport, sleep: &SleepState) -> Result<Report, Box<Action>> {
    let (state, old) = (planner.state, planner.status().cloned().unwrap_or_default());
    if sleep.slept_at.is_some() && phase.phase != PreviewPhase::Blocked {
        let message = "The preview is idle, and has no member until its next request".to_owned();
        phase = PhaseReport { phase: PreviewPhase::Sleeping, reason: PreviewReason::Sleeping.to_string(), message };
    }
    let status = build(planner, &phase, sleep, &old);
    // They come before the status, so a crash between the two loses neither.
    events(planner, &old, &status).into_iter().try_for_each(|event| planner.publish_event(event))?;
    // No watch shows a source, a grant or a plugin coming right.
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
    let (name, noted) = (preview.fleet_name(), |key| preview.annotation(key).map(str::to_owned));
    let mut conditions = Conditions::new(&old.conditions, &preview.metadata, state.now);
    let message = celld_text::clean(&phase.message, MESSAGE_BYTES);
    conditions.set(ConditionType::Ready, (phase.phase == PreviewPhase::Ready).into(), &phase.reason, &message);
    conditions.set(ConditionType::Ttl, (!lifetime.is_over).into(), lifetime.reason, &lifetime.message);
    let storage = state.own_child().cloned().or_else(|| child::derive(state)).map(|child| child.spec.storage.url());
    let lasting = old.seed_phase.filter(|phase| *phase == SeedPhase::Succeeded);
    let seed_phase = state.seed().map_or(lasting, |stored| stored.status.as_ref()?.phase).unwrap_or(SeedPhase::Pending);
    PreviewStatus {
        phase: Some(phase.phase),
        conditions: conditions.into_list(),
        observed_generation: preview.metadata.generation,
        endpoint: Some(format!("http://{name}.{}.svc:{APPLICATION_PORT}", preview.namespace())),
        fleet_name: Some(name),
        url: noted(PREVIEW_URL),
        storage_url: old.storage_url.clone().filter(|_| state.has_begun()).or(storage),
        parent_fleet_name: Some(preview.spec.fleet_ref.name.clone()),
        parent_fleet_uid: noted(PREVIEW_PARENT_UID),
        seed_reservation: noted(PREVIEW_SEED_RESERVATION),
        seed_phase: preview.spec.seed.as_ref().map(|_| seed_phase),
        expires_at: Some(lifetime.expires_at.into()),
        delete_at: lifetime.delete_at.map(Time::from),
        last_activity: old.last_activity,
        slept_at: sleep.slept_at.map(Time::from),
        sleep_after_idle_seconds: sleep.idle,
    }
}

fn events(planner: Planner<'_>, old: &PreviewStatus, new: &PreviewStatus) -> Vec<PreviewEvent> {
    let Planner { state, preview, lifetime, .. } = planner;
    let policy = state.related.policy.as_ref().map(|policy| (policy.uid(), policy.metadata.generation));
    let occasion = serde_json::json!([preview.metadata.generation, policy, new.expires_at]).to_string();
    let mut events = Vec::new();
    if lifetime.is_over && !lifetime::is_recorded(old) {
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
            &occasion,
        ));
    }
    if lifetime.reason == TtlReason::Capped
        && old.condition(ConditionType::Ttl).is_none_or(|it| it.message != lifetime.message)
    {
        events.push(PreviewEvent::new(
            preview,
            Event::warning(PreviewEventReason::TtlCapped, &lifetime.message),
            "CapTTL",
            &occasion,
        ));
    }
    events
}
