//! Puts an idle preview to sleep, and wakes it when the router reports a request or someone deploys to it.
//!
//! `sleptAt` is written before the fleet is annotated, and only if the status has not changed. So a request that the
//! router reports either keeps the preview awake, or shows the router that it must wait.

use celld_api::{
    CelldPreview, Time,
    fleet::ConditionType,
    names::{SLEEPING, WAKE},
    preview::{PreviewEventReason, PreviewPhase, seconds},
};
use celld_events::Event;
use jiff::Timestamp;

use super::{
    action::{Action, PreviewEvent},
    lifetime::after,
    planner::{PhaseReport, Planner},
};

/// An idle preview that has no running router checks again after this many seconds.
const ROUTER_POLL_SECONDS: i64 = 30;
/// The wake annotation is removed once `status.lastActivity` is this recent.
const RECENT_SECONDS: i64 = 5;

#[derive(Default)]
pub struct SleepState {
    /// The preview sleeps after this many idle seconds. It is `None` if the preview may not sleep.
    pub idle: Option<i64>,
    pub slept_at: Option<Timestamp>,
    /// The preview would fall asleep at this time.
    pub due: Option<Timestamp>,
    /// True if the preview has just been deployed to or edited, which counts as activity.
    pub was_deployed_or_edited: bool,
    /// True if the preview would sleep when idle, but its namespace has no router.
    pub lacks_router: bool,
}

pub fn decide(planner: Planner<'_>, phase: &PhaseReport) -> Result<SleepState, Box<Action>> {
    let Planner { state, preview, .. } = planner;
    let is_ending = matches!(phase.phase, PreviewPhase::Deleting | PreviewPhase::Expired);
    if is_ending {
        return Ok(SleepState::default());
    }
    let Some((child, status)) = state.own_child().zip(planner.status()) else {
        return Ok(SleepState::default());
    };
    let idle = preview.spec.sleep_after_idle.as_ref().or_else(|| state.policy()?.sleep_after_idle.as_ref());
    let wanted_idle = idle.and_then(|text| seconds(text)).filter(|idle| *idle > 0);
    let has_router = planner.options.has_router(preview.namespace());
    let idle = if has_router { wanted_idle.map(|idle| idle.max(CelldPreview::LEAST_IDLE)) } else { None };
    let last_activity = status.last_activity.map(Time::timestamp);

    // The annotation is removed only once the status has recorded it as activity.
    let asks_to_wake = preview.annotation(WAKE).is_some();
    let is_recorded =
        status.slept_at.is_none() && last_activity.is_some_and(|at| state.now < after(at, RECENT_SECONDS));
    if asks_to_wake && (idle.is_none() || is_recorded) {
        return Err(Action::Annotate(vec![(WAKE, None)]).into());
    }
    // `celld preview` deploys by writing a new revision into the spec.
    let has_new_spec = status.observed_generation != preview.metadata.generation;
    let was_deployed_or_edited = idle.is_some() && (asks_to_wake || has_new_spec);
    let last_activity = if was_deployed_or_edited { Some(state.now) } else { last_activity };
    let awake = SleepState {
        idle,
        was_deployed_or_edited,
        lacks_router: wanted_idle.is_some() && !has_router,
        ..SleepState::default()
    };
    let has_sleep_annotation = child.annotation(SLEEPING).is_some();

    if let Some(at) = status.slept_at.map(Time::timestamp) {
        let since = format!("{at:.0}");
        let must_wake = idle.is_none() || was_deployed_or_edited || last_activity >= Some(at);
        if !must_wake {
            if has_sleep_annotation {
                return Ok(SleepState { slept_at: Some(at), ..awake });
            }
            let event = Event::normal(
                PreviewEventReason::Sleeping,
                "The preview is idle and gives up its member; its next request wakes it",
            );
            planner.publish_event(PreviewEvent::new(preview, event, "Sleep", &since))?;
            return Err(Action::SetSleepAnnotation(Some(since)).into());
        }
        let note = match idle {
            None => "The preview may no longer sleep",
            Some(_) if was_deployed_or_edited => "A deploy or an edit has woken the preview",
            Some(_) => "A request has woken the preview",
        };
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

    let stays_ready = status.phase == Some(PreviewPhase::Ready) && phase.phase == PreviewPhase::Ready;
    if !stays_ready {
        return Ok(awake);
    }
    let Some((ready, idle)) = status.condition(ConditionType::Ready).zip(idle) else { return Ok(awake) };
    let ready_since = ready.last_transition_time.timestamp();
    let idle_since = last_activity.map_or(ready_since, |last| last.max(ready_since));
    let due = after(idle_since, idle);
    if state.now < due {
        return Ok(SleepState { due: Some(due), ..awake });
    }
    match state.can_wake {
        None => Err(Action::CheckRouter.into()),
        Some(true) => Ok(SleepState { slept_at: Some(state.now), ..awake }),
        Some(false) => Ok(SleepState { due: Some(after(state.now, ROUTER_POLL_SECONDS)), ..awake }),
    }
}
