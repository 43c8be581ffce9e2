//! Handles one request: finds its fleet, checks that the caller may reach that fleet, and waits for a member.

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
    forward, preview_header,
    routing_table::RoutingTable,
};

/// The router waits this long for an unknown caller, because a Pod can send its first request before any watch shows
/// its address.
const NEW_CALLER_TIMEOUT: Duration = Duration::from_secs(3);
/// A held request tries again at this interval when nothing has changed.
const RETRY: Duration = Duration::from_millis(500);

/// Which listener received a request.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ListenerKind {
    /// This listener receives requests from routes. It ignores the headers that name a preview or a fleet.
    Edge,
    /// This listener receives requests from inside the cluster, which may name a preview or a fleet by header.
    Internal,
}

/// An error response that comes from the router itself and not from a member.
struct Refusal(StatusCode, String);

pub async fn handle(
    State((router, listener)): State<(Arc<Router>, ListenerKind)>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    request: Request,
) -> Response {
    let start = Instant::now();
    let caller = peer.ip().to_canonical();
    let (upstream, mut response) = match route(&router, listener, caller, request).await {
        Ok(answer) => answer,
        Err(Refusal(status, message)) => {
            let retry = (status == StatusCode::SERVICE_UNAVAILABLE).then_some([(header::RETRY_AFTER, "5")]);
            ("router", (status, retry, [(header::X_CONTENT_TYPE_OPTIONS, "nosniff")], message + "\n").into_response())
        }
    };
    response.headers_mut().insert("x-celld-upstream", HeaderValue::from_static(upstream));
    router.metrics.record_response(upstream, response.status().as_u16(), start.elapsed());
    response
}

async fn route(
    router: &Router,
    listener: ListenerKind,
    caller: IpAddr,
    mut request: Request,
) -> Result<(&'static str, Response), Refusal> {
    let host = request
        .uri()
        .host()
        .or_else(|| header_text(&request, "host")?.split(':').next())
        .unwrap_or_default()
        .to_ascii_lowercase();
    let fleet = match listener {
        ListenerKind::Internal => {
            header_text(&request, "x-celld-fleet").filter(|name| !name.is_empty()).map(str::to_owned)
        }
        ListenerKind::Edge => None,
    };
    let mut preview_name = preview_header::take(request.headers_mut());
    if listener == ListenerKind::Edge && preview_name.is_some() {
        preview_name = None;
        router.metrics.edge_headers_dropped.inc();
    }
    let preview_name = preview_name.filter(|name| !name.is_empty());
    let table = router.current_table();
    let preview = match &preview_name {
        Some(name) => table.previews.get(name),
        None => table.preview_for_host(&host),
    };
    let parent = || match &fleet {
        Some(name) => table.parent_named(name),
        None => table.parent_for_host(&host),
    };
    let (upstream, stream, reporter) = match preview {
        Some(preview) => {
            router.check_caller(fleet_to_wait_for(&table, preview)?, caller).await?;
            let reporter = router.activity.reporter(preview);
            preview_header::put(request.headers_mut(), preview.name());
            ("preview", router.connect_to_preview(preview, &reporter).await?, Some(reporter))
        }
        None if preview_name.is_some() || listener == ListenerKind::Edge || is_preview_host(&host) => {
            return Err(router.unknown_preview(parent(), preview_name.as_ref().unwrap_or(&host)));
        }
        None => {
            let parent = parent().ok_or_else(|| no_parent(fleet.as_deref()))?;
            router.check_caller(parent, caller).await?;
            let stream = forward::connect(router.current_table().members(parent)).await;
            let stream =
                stream.ok_or_else(|| unavailable(format!("The fleet {} has no Ready member", parent.name())))?;
            ("baseline", stream, None)
        }
    };
    let bad_gateway = |error| Refusal(StatusCode::BAD_GATEWAY, format!("The member gave no answer: {error}"));
    Ok((upstream, forward::proxy(stream, request, caller, reporter).await.map_err(bad_gateway)?))
}

impl Router {
    fn current_table(&self) -> Arc<RoutingTable> {
        self.table.borrow().clone().unwrap_or_default()
    }

    fn unknown_preview(&self, parent: Option<&Arc<CelldFleet>>, name: &str) -> Refusal {
        self.metrics.unknown_previews.inc();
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
        let mut table = self.table.clone();
        let admits = |table: &Option<Arc<RoutingTable>>| table.as_ref()?.admits(fleet, caller);
        let known = timeout(NEW_CALLER_TIMEOUT, table.wait_for(|table| admits(table).is_some())).await;
        let message = match known.ok().and_then(Result::ok).and_then(|table| admits(&table)) {
            Some(true) => return Ok(()),
            Some(false) => format!(
                "The Pod at {caller} needs the label {CLIENT_OF}={}, or must be of that fleet's routing source",
                fleet.name()
            ),
            None => format!(
                "The router knows no Pod at {caller}; if it is in another namespace, add that to router.sourceNamespaces, and if it is not a Pod, add its network to routing.source.cidrs"
            ),
        };
        Err(Refusal(StatusCode::FORBIDDEN, message))
    }

    /// Makes a request wait until a member of the preview accepts a connection.
    async fn connect_to_preview(
        &self,
        preview: &CelldPreview,
        reporter: &ActivityReporter,
    ) -> Result<TcpStream, Refusal> {
        let mut changes = self.table.clone();
        let mut permit = None;
        let start = Instant::now();
        while start.elapsed() < self.wake_timeout {
            changes.mark_unchanged();
            let table = self.current_table();
            let current = table.previews.get(preview.name()).filter(|latest| latest.uid() == preview.uid());
            let current = current.ok_or_else(|| gone(preview))?;
            let fleet = fleet_to_wait_for(&table, current)?;
            let newest = reporter.report(current.clone()).await;
            if slept_at(&newest).is_none()
                && fleet.annotation(celld_api::names::SLEEPING).is_none()
                && let Some(stream) = forward::connect(table.members(fleet)).await
            {
                return Ok(stream);
            }
            if let Some(cause) = fleet.status.as_ref().and_then(FleetStatus::lasting_blocker) {
                return Err(unavailable(format!("The preview {} cannot start: {}", preview.name(), cause.reason)));
            }
            if permit.is_none() {
                permit = Some(
                    self.held_requests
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

fn fleet_to_wait_for<'a>(table: &'a RoutingTable, preview: &CelldPreview) -> Result<&'a Arc<CelldFleet>, Refusal> {
    match preview.status.as_ref().and_then(|status| status.phase) {
        Some(PreviewPhase::Deleting | PreviewPhase::Expired) => Err(gone(preview)),
        _ => table
            .fleet_of(preview)
            .ok_or_else(|| unavailable(format!("The preview {} has no fleet; see its status", preview.name()))),
    }
}

/// Returns true if the host name has the form of a preview's. A request for a preview that is gone must never reach the
/// parent, which has the real data.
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
