//! Forwards one request to a member, and the member's response back, as streams.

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

const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
const HOP_BY_HOP: [&str; 6] =
    ["connection", "keep-alive", "proxy-authorization", "proxy-connection", "transfer-encoding", "upgrade"];

/// Connects to the application's port on the first member that accepts, trying up to three in round-robin order. No
/// part of the request has been sent yet, so trying another member is always safe. A pooled connection could not
/// guarantee that.
pub async fn connect(members: &[IpAddr]) -> Option<TcpStream> {
    static NEXT_MEMBER: AtomicUsize = AtomicUsize::new(0);
    let first = NEXT_MEMBER.fetch_add(1, Ordering::Relaxed).checked_rem(members.len())?;
    for member in members.iter().cycle().skip(first).take(members.len().min(3)) {
        let address = SocketAddr::new(*member, APPLICATION_PORT.try_into().ok()?);
        if let Ok(Ok(stream)) = timeout(CONNECT_TIMEOUT, TcpStream::connect(address)).await {
            return stream.set_nodelay(true).ok().map(|()| stream);
        }
    }
    None
}

/// Sends a request over `stream`, and returns the response. `in_use` is dropped when the response body, or the upgraded
/// connection, ends.
pub async fn proxy(
    stream: TcpStream,
    mut request: Request,
    caller: IpAddr,
    in_use: impl Send + 'static,
) -> hyper::Result<Response> {
    let (mut member, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    tokio::spawn(connection.with_upgrades());
    let caller_upgrade = hyper::upgrade::on(&mut request);
    let target = std::mem::take(request.uri_mut());
    *request.uri_mut() = target.path_and_query().cloned().map(Uri::from).unwrap_or_default();
    *request.version_mut() = Version::HTTP_11;
    let headers = request.headers_mut();
    remove_hop_by_hop_headers(headers);
    headers.extend(target.authority().and_then(|host| Some((HOST, host.as_str().parse().ok()?))));
    let earlier = headers.get_all("x-forwarded-for").iter().filter_map(|value| value.to_str().ok().map(str::to_owned));
    if let Ok(chain) = earlier.chain([caller.to_string()]).collect::<Vec<_>>().join(", ").parse() {
        headers.insert("x-forwarded-for", chain);
    }

    let mut response = member.send_request(request).await?;
    remove_hop_by_hop_headers(response.headers_mut());
    if response.status() != StatusCode::SWITCHING_PROTOCOLS {
        let keep = move |frame| {
            // This reference moves `in_use` into the closure, so that the body keeps it alive.
            let _ = &in_use;
            frame
        };
        return Ok(response.map(|body| Body::new(body.map_frame(keep))));
    }
    let member_upgrade = hyper::upgrade::on(&mut response);
    tokio::spawn(async move {
        let _in_use = in_use;
        if let (Ok(caller_upgrade), Ok(member_upgrade)) = tokio::join!(caller_upgrade, member_upgrade) {
            // An error is ignored, because either side may disconnect at any time.
            let _ = copy_bidirectional(&mut TokioIo::new(caller_upgrade), &mut TokioIo::new(member_upgrade)).await;
        }
    });
    Ok(response.map(|_| Body::empty()))
}

/// Removes the hop-by-hop headers, except for those that ask for a protocol upgrade.
fn remove_hop_by_hop_headers(headers: &mut HeaderMap) {
    let lists = headers.get_all(CONNECTION).iter().filter_map(|value| value.to_str().ok());
    let named: Vec<_> = lists.flat_map(|list| list.split(',')).map(|name| name.trim().to_ascii_lowercase()).collect();
    let wants_upgrade = named.iter().any(|name| name == "upgrade");
    let upgrade = if wants_upgrade { headers.get(UPGRADE).cloned() } else { None };
    for name in named.iter().map(String::as_str).chain(HOP_BY_HOP) {
        headers.remove(name);
    }
    if let Some(protocol) = upgrade {
        headers.extend([(CONNECTION, HeaderValue::from_static("upgrade")), (UPGRADE, protocol)]);
    }
}
