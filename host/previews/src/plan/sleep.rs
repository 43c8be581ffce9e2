//! Puts an idle preview to sleep, and wakes it when the router reports a request.
//!
//! `sleptAt` is written before the fleet is told, and only if the status has not changed. So a request that the router
//! reports either keeps the preview awake, or shows the router that it must wait.

use celld_api::{
    CelldPreview, Time,
    fleet::ConditionType,
    names::SLEEPING,
    preview::{PreviewEventReason, PreviewPhase, seconds},
};
use celld_events::Event;
use jiff::Timestamp;

use super::{
    action::{Action, PreviewEvent},
    lifetime::after,
    planner::{PhaseReport, Planner},
};

/// How long an idle preview waits before it looks for its router again.
const ROUTER_POLL_SECONDS: i64 = 30;

#[derive(Default)]
pub struct SleepState {
    /// The idle time in force, in seconds.
    pub idle: Option<i64>,
    pub slept_at: Option<Timestamp>,
    /// When the preview would fall asleep.
    pub due: Option<Timestamp>,
}

pub fn decide(planner: Planner<'_>, phase: &PhaseReport) -> Result<SleepState, Box<Action>> {
    let Planner { state, preview, .. } = planner;
    let is_ending = matches!(phase.phase, PreviewPhase::Deleting | PreviewPhase::Expired);
    let Some((child, status)) = state.own_child().zip(planner.status()).filter(|_| !is_ending) else {
        return Ok(SleepState::default());
    };
    let idle = preview.spec.sleep_after_idle.as_ref().or_else(|| state.policy()?.sleep_after_idle.as_ref());
    let idle =
        idle.and_then(|text| seconds(text)).filter(|idle| *idle > 0 && planner.options.has_router(preview.namespace()));
    let (idle, last_activity) =
        (idle.map(|idle| idle.max(CelldPreview::LEAST_IDLE)), status.last_activity.map(Time::timestamp));
    let (awake, has_sleep_annotation) =
        (SleepState { idle, ..SleepState::default() }, child.annotation(SLEEPING).is_some());

    if let Some(at) = status.slept_at.map(Time::timestamp) {
        let (since, is_wanted) = (format!("{at:.0}"), idle.is_none() || last_activity >= Some(at));
        if !has_sleep_annotation && !is_wanted {
            let event = Event::normal(
                PreviewEventReason::Sleeping,
                "The preview is idle and gives up its member; its next request wakes it",
            );
            planner.publish_event(PreviewEvent::new(preview, event, "Sleep", &since))?;
        }
        if !is_wanted {
            return if has_sleep_annotation {
                Ok(SleepState { slept_at: Some(at), ..awake })
            } else {
                Err(Action::SetSleepAnnotation(Some(since)).into())
            };
        }
        let note = if idle.is_some() { "A request has woken the preview" } else { "The preview may no longer sleep" };
        planner.publish_event(PreviewEvent::new(
            preview,
            Event::normal(PreviewEventReason::Woken, note),
            "Wake",
            &since,
        ))?;
    }
    if has_sleep_annotation {
        return Err(Action::SetSleepAnnotation(None).into());
    }

    let was_ready = status.condition(ConditionType::Ready).filter(|_| status.phase == Some(PreviewPhase::Ready));
    let quiet_since =
        was_ready.map(|it| it.last_transition_time.timestamp()).map(|at| last_activity.map_or(at, |last| last.max(at)));
    let due =
        quiet_since.zip(idle).filter(|_| phase.phase == PreviewPhase::Ready).map(|(since, idle)| after(since, idle));
    match state.can_wake {
        _ if due.is_none_or(|due| state.now < due) => Ok(SleepState { due, ..awake }),
        None => Err(Action::CheckRouter.into()),
        Some(true) => Ok(SleepState { slept_at: Some(state.now), ..awake }),
        Some(false) => Ok(SleepState { due: Some(after(state.now, ROUTER_POLL_SECONDS)), ..awake }),
    }
}
