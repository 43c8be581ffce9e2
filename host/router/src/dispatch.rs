//! One request: which fleet it is for, whether its caller may reach that, and the wait for a member.

use std::{
    net::{IpAddr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use axum::{
    extract::{ConnectInfo, Request, State},
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use celld_api::{
    CelldFleet, CelldPreview,
    fleet::FleetStatus,
    names::CLIENT_OF,
    preview::{PreviewEventReason, PreviewPhase},
};
use celld_events::Event;
use kube::Resource;
use tokio::{
    net::TcpStream,
    time::{Instant, timeout},
};

use crate::{
    Router,
    activity::{ActivityReporter, slept_at},
    directory::Directory,
    forward, preview_header,
};

/// A Pod can send its first request before any watch shows its address.
const NEW_CALLER: Duration = Duration::from_secs(3);
/// How often a held request tries again when nothing has changed.
const RETRY: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Edge,
    Internal,
}

/// The router's own answer.
struct Refusal(StatusCode, String);

pub async fn answer(
    State((router, side)): State<(Arc<Router>, Side)>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    request: Request,
) -> Response {
    let (start, caller) = (Instant::now(), peer.ip().to_canonical());
    let (upstream, mut response) =
        route(&router, side, caller, request).await.unwrap_or_else(|Refusal(status, message)| {
            let retry = (status == StatusCode::SERVICE_UNAVAILABLE).then_some([(header::RETRY_AFTER, "5")]);
            ("router", (status, retry, [(header::X_CONTENT_TYPE_OPTIONS, "nosniff")], message + "\n").into_response())
        });
    response.headers_mut().insert("x-celld-upstream", HeaderValue::from_static(upstream));
    router.metrics.answered(upstream, response.status().as_u16(), start.elapsed());
    response
}

async fn route(
    router: &Router,
    side: Side,
    caller: IpAddr,
    mut request: Request,
) -> Result<(&'static str, Response), Refusal> {
    let host = request
        .uri()
        .host()
        .or_else(|| header_text(&request, "host")?.split(':').next())
        .unwrap_or_default()
        .to_ascii_lowercase();
    let fleet = header_text(&request, "x-celld-fleet").filter(|name| side == Side::Internal && !name.is_empty());
    let fleet = fleet.map(str::to_owned);
    let mut named = preview_header::take(request.headers_mut());
    if named.take_if(|_| side == Side::Edge).is_some() {
        router.metrics.dropped.inc();
    }
    let (named, directory) = (named.filter(|name| !name.is_empty()), router.current());
    let preview = named.as_ref().map_or_else(|| directory.at_host(&host), |name| directory.previews.get(name));
    let parent = || fleet.as_ref().map_or_else(|| directory.parent_at(&host), |name| directory.parent_named(name));
    let (upstream, stream, reporter) = match preview {
        Some(preview) => {
            router.check_caller(fleet_to_wait_for(&directory, preview)?, caller).await?;
            let reporter = router.activity.reporter(preview);
            preview_header::put(request.headers_mut(), preview.name());
            ("preview", router.reach(preview, &reporter).await?, Some(reporter))
        }
        None if named.is_some() || side == Side::Edge || is_preview_host(&host) => {
            return Err(router.unknown(parent(), named.as_ref().unwrap_or(&host)));
        }
        None => {
            let parent = parent().ok_or_else(|| no_parent(fleet.as_deref()))?;
            router.check_caller(parent, caller).await?;
            let stream = forward::connect(router.current().members(parent)).await;
            (
                "baseline",
                stream.ok_or_else(|| unavailable(format!("The fleet {} has no Ready member", parent.name())))?,
                None,
            )
        }
    };
    let broken = |error| Refusal(StatusCode::BAD_GATEWAY, format!("The member gave no answer: {error}"));
    Ok((upstream, forward::exchange(stream, request, caller, reporter).await.map_err(broken)?))
}

impl Router {
    fn current(&self) -> Arc<Directory> {
        self.directory.borrow().clone().unwrap_or_default()
    }

    fn unknown(&self, parent: Option<&Arc<CelldFleet>>, name: &str) -> Refusal {
        self.metrics.unknown.inc();
        let event = Event::warning(
            PreviewEventReason::UnknownEnvironment,
            &format!("There is no preview {name:.253}; it may have been deleted"),
        );
        if let Some(parent) = parent {
            self.reports.publish_event(parent.object_ref(&()), event.clone(), "Route");
        }
        Refusal(StatusCode::NOT_FOUND, event.note)
    }

    async fn check_caller(&self, fleet: &CelldFleet, caller: IpAddr) -> Result<(), Refusal> {
        let (mut directory, admits) =
            (self.directory.clone(), |it: &Option<Arc<Directory>>| it.as_ref()?.admits(fleet, caller));
        let known = timeout(NEW_CALLER, directory.wait_for(|it| admits(it).is_some())).await;
        let message = match known.ok().and_then(Result::ok).and_then(|it| admits(&it)) {
            Some(true) => return Ok(()),
            Some(false) => format!(
                "The Pod at {caller} needs the label {CLIENT_OF}={}, or must be of that fleet's routing source",
                fleet.name()
            ),
            None => format!(
                "The router knows no Pod at {caller}; if it is in another namespace, add that to router.sourceNamespaces"
            ),
        };
        Err(Refusal(StatusCode::FORBIDDEN, message))
    }

    /// Holds a request until a member of the preview takes a connection.
    async fn reach(&self, preview: &CelldPreview, reporter: &ActivityReporter) -> Result<TcpStream, Refusal> {
        let (mut changes, mut place, start) = (self.directory.clone(), None, Instant::now());
        while start.elapsed() < self.wake_timeout {
            changes.mark_unchanged();
            let directory = self.current();
            let current = directory.previews.get(preview.name()).filter(|it| it.uid() == preview.uid());
            let current = current.ok_or_else(|| gone(preview))?;
            let fleet = fleet_to_wait_for(&directory, current)?;
            let newest = reporter.report(current.clone()).await;
            if slept_at(&newest).is_none()
                && fleet.annotation(celld_api::names::SLEEPING).is_none()
                && let Some(stream) = forward::connect(directory.members(fleet)).await
            {
                return Ok(stream);
            }
            if let Some(cause) = fleet.status.as_ref().and_then(FleetStatus::lasting_blocker) {
                return Err(unavailable(format!("The preview {} cannot start: {}", preview.name(), cause.reason)));
            }
            if place.is_none() {
                place = Some(
                    self.held
                        .try_acquire()
                        .map_err(|_| unavailable("Too many requests are waiting for previews to wake"))?,
                );
            }
            let _ = timeout(RETRY, changes.changed()).await;
        }
        self.metrics.wake_timeouts.inc();
        let event = Event::warning(
            PreviewEventReason::WakeTimeout,
            &format!("The preview {} was not Ready within {:?}", preview.name(), self.wake_timeout),
        );
        self.reports.publish_event(preview.object_ref(&()), event.clone(), "Wake");
        Err(Refusal(StatusCode::GATEWAY_TIMEOUT, event.note))
    }
}

fn fleet_to_wait_for<'a>(directory: &'a Directory, preview: &CelldPreview) -> Result<&'a Arc<CelldFleet>, Refusal> {
    match preview.status.as_ref().and_then(|status| status.phase) {
        Some(PreviewPhase::Deleting | PreviewPhase::Expired) => Err(gone(preview)),
        _ => directory
            .fleet_of(preview)
            .ok_or_else(|| unavailable(format!("The preview {} has no fleet; see its status", preview.name()))),
    }
}

/// A request for a preview that is gone must never reach the parent, which has the real data.
fn is_preview_host(host: &str) -> bool {
    let id = host.split('.').next().and_then(|label| label.strip_prefix("p-"));
    id.is_some_and(|id| id.len() == 32 && id.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

fn header_text<'a>(request: &'a Request, name: &str) -> Option<&'a str> {
    request.headers().get(name)?.to_str().ok()
}

fn no_parent(name: Option<&str>) -> Refusal {
    let message = match name {
        Some(name) => format!("There is no fleet {name:.253} with spec.previews here; name one in X-Celld-Fleet"),
        None => "This namespace has no parent fleet, or several; name one in X-Celld-Fleet".to_owned(),
    };
    Refusal(StatusCode::NOT_FOUND, message)
}

fn gone(preview: &CelldPreview) -> Refusal {
    Refusal(StatusCode::GONE, format!("The preview {} has expired or is being deleted", preview.name()))
}

fn unavailable(message: impl Into<String>) -> Refusal {
    Refusal(StatusCode::SERVICE_UNAVAILABLE, message.into())
}
