//! Passes one request to a member and its answer back, as streams.

use std::{
    net::{IpAddr, SocketAddr},
    sync::atomic::{AtomicUsize, Ordering},
    time::Duration,
};

use axum::{
    body::Body,
    extract::Request,
    http::{
        HeaderMap, HeaderValue, StatusCode, Uri, Version,
        header::{CONNECTION, HOST, UPGRADE},
    },
    response::Response,
};
use celld_api::names::APPLICATION_PORT;
use http_body_util::BodyExt;
use hyper_util::rt::TokioIo;
use tokio::{io::copy_bidirectional, net::TcpStream, time::timeout};

const CONNECT_TIME: Duration = Duration::from_secs(2);
const HOP_BY_HOP: [&str; 6] =
    ["connection", "keep-alive", "proxy-authorization", "proxy-connection", "transfer-encoding", "upgrade"];

/// Connects to the application's port of the first member that answers. Nothing of the request has been sent, so
/// trying another is always safe; a connection that was kept could not promise that.
pub async fn connect(members: &[IpAddr]) -> Option<TcpStream> {
    static TURN: AtomicUsize = AtomicUsize::new(0);
    let first = TURN.fetch_add(1, Ordering::Relaxed).checked_rem(members.len())?;
    for member in members.iter().cycle().skip(first).take(members.len().min(3)) {
        let address = SocketAddr::new(*member, APPLICATION_PORT.try_into().ok()?);
        if let Ok(Ok(stream)) = timeout(CONNECT_TIME, TcpStream::connect(address)).await {
            return stream.set_nodelay(true).ok().map(|()| stream);
        }
    }
    None
}

/// `in_use` is dropped when the answer's body, or the upgraded connection, ends.
pub async fn exchange(
    stream: TcpStream,
    mut request: Request,
    caller: IpAddr,
    in_use: impl Send + 'static,
) -> hyper::Result<Response> {
    let (mut member, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    tokio::spawn(connection.with_upgrades());
    let near = hyper::upgrade::on(&mut request);
    let target = std::mem::take(request.uri_mut());
    (*request.uri_mut(), *request.version_mut()) =
        (target.path_and_query().cloned().map(Uri::from).unwrap_or_default(), Version::HTTP_11);
    let headers = request.headers_mut();
    end_hop(headers);
    headers.extend(target.authority().and_then(|host| Some((HOST, host.as_str().parse().ok()?))));
    let earlier = headers.get_all("x-forwarded-for").iter().filter_map(|value| value.to_str().ok().map(str::to_owned));
    if let Ok(chain) = earlier.chain([caller.to_string()]).collect::<Vec<_>>().join(", ").parse() {
        headers.insert("x-forwarded-for", chain);
    }

    let mut response = member.send_request(request).await?;
    end_hop(response.headers_mut());
    if response.status() != StatusCode::SWITCHING_PROTOCOLS {
        let keep = move |frame| (&in_use, frame).1;
        return Ok(response.map(|body| Body::new(body.map_frame(keep))));
    }
    let far = hyper::upgrade::on(&mut response);
    tokio::spawn(async move {
        let _in_use = in_use;
        if let (Ok(near), Ok(far)) = tokio::join!(near, far) {
            // Either side may simply go away.
            let _ = copy_bidirectional(&mut TokioIo::new(near), &mut TokioIo::new(far)).await;
        }
    });
    Ok(response.map(|_| Body::empty()))
}

/// Removes the headers that are about one connection, and keeps a wish to upgrade.
fn end_hop(headers: &mut HeaderMap) {
    let lists = headers.get_all(CONNECTION).iter().filter_map(|value| value.to_str().ok());
    let named: Vec<_> = lists.flat_map(|list| list.split(',')).map(|name| name.trim().to_ascii_lowercase()).collect();
    let upgrade = headers.get(UPGRADE).cloned().filter(|_| named.iter().any(|name| name == "upgrade"));
    for name in named.iter().map(String::as_str).chain(HOP_BY_HOP) {
        headers.remove(name);
    }
    if let Some(protocol) = upgrade {
        headers.extend([(CONNECTION, HeaderValue::from_static("upgrade")), (UPGRADE, protocol)]);
    }
}
