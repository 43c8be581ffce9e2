//! The states of a simulated Pod's celld container, and the status that a kubelet reports for each.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{self, Pod, PodSpec};
use kube::ResourceExt;
use serde_json::{Value, json};

use super::{
    PodFault,
    stand_in::{Activity, StandIn},
};

/// Starting and draining last long enough for a watcher to see each state.
const STARTUP: Duration = Duration::from_millis(300);
const DRAIN: Duration = Duration::from_millis(300);
/// celld's exit code when it cannot reach the bucket.
const SELF_FENCED: i32 = 3;

/// The reason why celld does not become Ready.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NotReadyCause {
    NoVolume,
    AttachFails,
    ImagePullFails,
    LeaseLost,
    Fault(PodFault),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Waiting(NotReadyCause),
    Starting,
    Ready,
    Draining,
    Stopped,
}

pub struct Container {
    pub state: State,
    /// The state that the API server has been told of.
    pub reported: Option<State>,
    /// How far the node's clock is behind.
    pub clock_lag: Duration,
    stand_in: StandIn,
    since: Instant,
    /// When the container last started.
    started_at: Option<Timestamp>,
    restarts: u32,
    /// The exit code and the reason of the container's last run.
    last_exit: Option<(i32, &'static str)>,
}

impl NotReadyCause {
    /// Returns celld's exit code and reason, or `None` if celld does not start or does not exit.
    fn exit(self) -> Option<(i32, &'static str)> {
        match self {
            Self::LeaseLost => Some((SELF_FENCED, "Error")),
            Self::Fault(PodFault::Crashes) => Some((1, "Error")),
            Self::Fault(PodFault::OutOfMemory) => Some((137, "OOMKilled")),
            _ => None,
        }
    }

    fn waiting_reason(self) -> &'static str {
        match self {
            Self::ImagePullFails => "ImagePullBackOff",
            _ if self.exit().is_some() => "CrashLoopBackOff",
            _ => "ContainerCreating",
        }
    }
}

impl Container {
    pub fn new(stand_in: StandIn) -> Self {
        Self {
            state: State::Waiting(NotReadyCause::NoVolume),
            reported: None,
            clock_lag: Duration::ZERO,
            stand_in,
            since: Instant::now(),
            started_at: None,
            restarts: 0,
            last_exit: None,
        }
    }

    pub fn is_running(&self) -> bool {
        matches!(self.state, State::Starting | State::Ready | State::Draining)
    }

    /// Makes the member stop answering. Its status is reported again when the node returns.
    pub fn lose_node(&mut self) {
        self.stand_in.set(Activity::Down);
        self.reported = None;
    }

    /// Moves the container to its next state. `upload` is called at the end of a graceful stop, and says whether celld
    /// could upload its writes.
    pub fn advance(&mut self, is_deleted: bool, cause: Option<NotReadyCause>, upload: impl FnOnce() -> bool) {
        let next = match (self.state, is_deleted, cause) {
            (State::Starting | State::Ready, true, _) => State::Draining,
            (State::Draining, _, _) if self.since.elapsed() < DRAIN => State::Draining,
            (_, true, _) => State::Stopped,
            (State::Ready, false, Some(NotReadyCause::Fault(PodFault::SlowStart))) => State::Ready,
            (_, false, Some(NotReadyCause::Fault(PodFault::SlowStart))) | (State::Waiting(_), false, None) => {
                State::Starting
            }
            (_, false, Some(cause)) => State::Waiting(cause),
            (State::Starting, false, None) if self.since.elapsed() >= STARTUP => State::Ready,
            (state, false, None) => state,
        };
        if next != self.state {
            match next {
                State::Starting => self.start(),
                State::Waiting(cause) if cause.exit().is_some() => {
                    self.start();
                    self.last_exit = cause.exit();
                }
                State::Stopped if self.state == State::Draining => {
                    self.last_exit = Some(if upload() { (0, "Completed") } else { (SELF_FENCED, "Error") });
                }
                _ => {}
            }
            self.state = next;
            self.since = Instant::now();
        }
        self.stand_in.set(match next {
            State::Starting => Activity::Starting,
            State::Ready => Activity::Serving,
            State::Draining => Activity::Draining,
            State::Waiting(_) | State::Stopped => Activity::Down,
        });
    }

    fn start(&mut self) {
        self.restarts += u32::from(self.started_at.replace(self.now()).is_some());
        self.stand_in.restart();
    }

    fn now(&self) -> Timestamp {
        Timestamp::now() - self.clock_lag
    }

    pub fn status(&self, pod: &Pod, spec: &PodSpec) -> Value {
        let is_ready = self.state == State::Ready;
        let ready = if is_ready { "True" } else { "False" };
        let conditions = pod.status.iter().flat_map(|status| status.conditions.iter().flatten());
        let unchanged = conditions
            .filter(|old| old.type_ == "Ready" && old.status == ready)
            .find_map(|old| old.last_transition_time.as_ref());
        let changed_at = format!("{:.0}", unchanged.map_or_else(|| self.now(), |time| time.0));
        let started_at = self.started_at.map(|time| format!("{time:.0}"));
        let terminated = |(code, reason)| json!({"terminated": {"exitCode": code, "reason": reason, "finishedAt": format!("{:.0}", self.now())}});
        let (phase, state) = match self.state {
            State::Waiting(cause) => (
                if started_at.is_some() { "Running" } else { "Pending" },
                json!({"waiting": {"reason": cause.waiting_reason()}}),
            ),
            State::Stopped => {
                let exit = self.last_exit.unwrap_or((137, "ContainerStatusUnknown"));
                (if exit.0 == 0 { "Succeeded" } else { "Failed" }, terminated(exit))
            }
            _ => ("Running", json!({"running": {"startedAt": started_at}})),
        };
        let container = |container: &v1::Container| {
            let id = format!("simulated://{}-{}-{}", pod.uid().unwrap_or_default(), container.name, self.restarts);
            json!({
                "name": container.name,
                "image": container.image,
                "imageID": container.image,
                "containerID": started_at.as_ref().map(|_| id),
                "ready": is_ready,
                "restartCount": self.restarts,
                "state": state,
                "lastState": self.last_exit.map_or(json!({}), terminated),
            })
        };
        json!({
            "phase": phase,
            "startTime": pod.metadata.creation_timestamp,
            "podIP": self.stand_in.address,
            "podIPs": [{"ip": self.stand_in.address}],
            "conditions": [{"type": "Ready", "status": ready, "lastTransitionTime": changed_at}],
            "containerStatuses": spec.containers.iter().map(container).collect::<Vec<_>>(),
        })
    }
}
