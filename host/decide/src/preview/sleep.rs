//! Puts an idle preview to sleep, and wakes it when the router reports a request.
//!
//! `sleptAt` is written before the fleet is told, and only if the status has not changed. So a request that the router
//! reports either keeps the preview awake, or shows the router that it must wait.

use celld_api::{
    CelldPreview,
    names::SLEEPING,
    preview::{PreviewPhase, seconds},
};
use jiff::Timestamp;

use super::{Action, Notice, Pass, Standing, lifetime::after, time};
use crate::Event;

/// How long an idle preview waits before it looks for its router again.
const ROUTER_POLL_SECONDS: i64 = 30;

#[derive(Default)]
pub struct Rest {
    /// The idle time in force, in seconds.
    pub idle: Option<i64>,
    pub slept_at: Option<Timestamp>,
    /// When the preview would fall asleep.
    pub due: Option<Timestamp>,
}

pub fn settle(pass: Pass<'_>, standing: &Standing) -> Result<Rest, Box<Action>> {
    let Pass { scene, preview, .. } = pass;
    let is_ending = matches!(standing.phase, PreviewPhase::Deleting | PreviewPhase::Expired);
    let Some((child, status)) = scene.own_child().zip(pass.status()).filter(|_| !is_ending) else {
        return Ok(Rest::default());
    };
    let idle = preview.spec.sleep_after_idle.as_ref().or_else(|| scene.policy()?.sleep_after_idle.as_ref());
    let idle =
        idle.and_then(|text| seconds(text)).filter(|idle| *idle > 0 && pass.options.has_router(preview.namespace()));
    let (idle, last_activity) =
        (idle.map(|idle| idle.max(CelldPreview::LEAST_IDLE)), time(status.last_activity.as_ref()));
    let (awake, is_lulled) = (Rest { idle, ..Rest::default() }, child.annotation(SLEEPING).is_some());

    if let Some(at) = time(status.slept_at.as_ref()) {
        let (since, is_wanted) = (format!("{at:.0}"), idle.is_none() || last_activity >= Some(at));
        if !is_lulled && !is_wanted {
            let event =
                Event::normal("Sleeping", "The preview is idle and gives up its member; its next request wakes it");
            pass.tell(Notice::new(preview, event, "Sleep", &since))?;
        }
        if !is_wanted {
            return if is_lulled {
                Ok(Rest { slept_at: Some(at), ..awake })
            } else {
                Err(Action::Lull(Some(since)).into())
            };
        }
        let note = if idle.is_some() { "A request has woken the preview" } else { "The preview may no longer sleep" };
        pass.tell(Notice::new(preview, Event::normal("Woken", note), "Wake", &since))?;
    }
    if is_lulled {
        return Err(Action::Lull(None).into());
    }

    let was_ready = status.condition("Ready").filter(|_| status.phase == Some(PreviewPhase::Ready));
    let quiet_since = was_ready
        .and_then(|it| time(Some(&it.last_transition_time)))
        .map(|at| last_activity.map_or(at, |last| last.max(at)));
    let due =
        quiet_since.zip(idle).filter(|_| standing.phase == PreviewPhase::Ready).map(|(since, idle)| after(since, idle));
    match scene.can_wake {
        _ if due.is_none_or(|due| scene.now < due) => Ok(Rest { due, ..awake }),
        None => Err(Action::AskRouter.into()),
        Some(true) => Ok(Rest { slept_at: Some(scene.now), ..awake }),
        Some(false) => Ok(Rest { due: Some(after(scene.now, ROUTER_POLL_SECONDS)), ..awake }),
    }
}
