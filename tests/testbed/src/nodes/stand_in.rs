//! Stands in for celld: serves its health path and `/state` on a loopback address of its own. It runs no cells.

use std::{
    net::{Ipv4Addr, SocketAddr},
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
    },
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use axum::{
    Json, Router,
    extract::{Request, State},
    http::StatusCode,
    response::{IntoResponse, Response},
    routing::get,
};
use celld_api::names::{APPLICATION_PORT, PEER_PORT};
use jiff::Timestamp;
use object_store::{ObjectStore, PutMode};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{net::TcpListener, task::JoinSet};

use super::{Key, Nodes, Variables, commands, store_client};

const HEALTH: &str = "/.well-known/celld/health";
const VERSION: &str = "5b1f6e0c9d2a4877";

/// The load that a member reports.
#[derive(Clone, Copy, Debug)]
#[allow(clippy::struct_excessive_bools, reason = "they are independent facts")]
pub struct Load {
    /// The CPU that the member uses.
    pub cpu_millicores: u64,
    /// The memory that the member uses.
    pub memory_mib: u64,
    /// The number of cells in memory. Each cell is named in `/state`, as celld names them.
    pub resident_cells: u64,
    /// The number of open WebSockets. By default each cell has two.
    pub websockets: Option<u64>,
    /// The number of activations that wait for capacity.
    pub capacity_waiting: u64,
    /// True if the member evicts cells because it is short of memory.
    pub pressured: bool,
    /// True if Metrics Server has a sample of the member.
    pub is_measured: bool,
    /// True if requests for `/state` hang.
    pub is_silent: bool,
    /// True if the member answers as stock celld does, with no `shutdown` object in `/state`.
    pub is_stock: bool,
    /// The version of the application that the member runs.
    pub version: &'static str,
}

impl Default for Load {
    fn default() -> Self {
        Self {
            cpu_millicores: 100,
            memory_mib: 160,
            resident_cells: 3,
            websockets: None,
            capacity_waiting: 0,
            pressured: false,
            is_measured: true,
            is_silent: false,
            is_stock: false,
            version: VERSION,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Activity {
    Down,
    Starting,
    Serving,
    Draining,
}

pub struct StandIn {
    pub address: Ipv4Addr,
    process: Arc<Process>,
    /// Dropping this closes the ports.
    _servers: JoinSet<std::io::Result<()>>,
}

struct Process {
    nodes: Nodes,
    pod: Key,
    activity: Mutex<Activity>,
    generation: Mutex<i128>,
}

impl StandIn {
    pub async fn start(nodes: Nodes, pod: Key) -> Result<Self> {
        let (address, public, internal) = listen().await?;
        Ok(Self::serve(nodes, pod, address, public, internal))
    }

    fn serve(nodes: Nodes, pod: Key, address: Ipv4Addr, public: TcpListener, internal: TcpListener) -> Self {
        let process = Arc::new(Process { nodes, pod, activity: Mutex::new(Activity::Down), generation: Mutex::new(0) });
        let mut servers = JoinSet::new();
        servers
            .spawn(axum::serve(public, Router::new().fallback(application).with_state(process.clone())).into_future());
        servers.spawn(
            axum::serve(internal, Router::new().route("/state", get(state)).with_state(process.clone())).into_future(),
        );
        Self { address, process, _servers: servers }
    }

    pub fn set(&self, activity: Activity) {
        *self.process.activity.lock() = activity;
    }

    pub fn restart(&self) {
        *self.process.generation.lock() = Timestamp::now().as_nanosecond();
    }
}

/// Runs the stand-in as a container's process, in a network namespace of its own, until it receives SIGTERM.
///
/// Like celld, it listens where its variables say, and needs an address to advertise. If it has an endpoint, it creates
/// the object `nodes/NAME` there, and serves once an application is deployed. No test may reach a store that has no endpoint.
pub async fn serve_as_celld() -> Result<()> {
    let variables: Variables = std::env::vars().collect();
    let variable = |name: &str| variables.get(name).with_context(|| format!("{name} is not set"));
    let public = TcpListener::bind(variable("CELLD_ADDR")?).await?;
    let internal = TcpListener::bind(variable("CELLD_INTERNAL_ADDR")?).await?;
    let advertised: SocketAddr = variable("CELLD_ADVERTISE")?.parse()?;
    ensure!(advertised.is_ipv4() == internal.local_addr()?.is_ipv4(), "no peer could reach {advertised}");
    let pod = (String::new(), std::env::var("HOSTNAME")?);
    let member = StandIn::serve(Nodes::default(), pod, Ipv4Addr::UNSPECIFIED, public, internal);
    let mut stop = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())?;
    if !variables.contains_key("S3_ENDPOINT") {
        member.set(Activity::Serving);
        stop.recv().await;
        return Ok(());
    }
    let store = store_client(&variables)?;
    let key = format!("nodes/{}", variable("CELLD_NODE")?).into();
    store.put_opts(&key, advertised.to_string().into(), PutMode::Create.into()).await?;
    let Process { nodes, pod, .. } = &*member.process;
    let mut running = None;
    while tokio::time::timeout(Duration::from_secs(1), stop.recv()).await.is_err() {
        if let Some(version) = commands::loadable_version(&store).await?.filter(|new| Some(new) != running.as_ref()) {
            nodes.set_load(&pod.0, &pod.1, Load { version: version.clone().leak(), ..Load::default() });
            member.set(Activity::Serving);
            running = Some(version);
        }
    }
    Ok(())
}

/// Listens on a free loopback address. celld's ports are fixed, so each member needs an address. Another cluster on
/// this machine may hold some.
async fn listen() -> Result<(Ipv4Addr, TcpListener, TcpListener)> {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    for _ in 0..100 {
        let offset = (std::process::id() << 12).wrapping_add(NEXT.fetch_add(1, Ordering::Relaxed)) % (250 << 16);
        let address = Ipv4Addr::from_bits(Ipv4Addr::new(127, 1, 0, 0).to_bits() + offset);
        let bind = async |port: i32| TcpListener::bind(format!("{address}:{port}")).await;
        if let (Ok(public), Ok(internal)) = (bind(APPLICATION_PORT).await, bind(PEER_PORT).await) {
            return Ok((address, public, internal));
        }
    }
    bail!("no loopback address has ports 8080 and 8081 free; stop the program that listens on them on every address")
}

async fn application(State(process): State<Arc<Process>>, request: Request) -> Response {
    let activity = *process.activity.lock();
    let unavailable = StatusCode::SERVICE_UNAVAILABLE;
    match (activity, request.uri().path() == HEALTH) {
        (Activity::Down, _) => std::future::pending().await,
        (Activity::Serving, true) => Json(json!({"ok": true})).into_response(),
        (_, true) => (unavailable, Json(json!({"ok": false}))).into_response(),
        (Activity::Draining, false) => {
            (unavailable, [("retry-after", "1"), ("connection", "close")], Json(json!({"ok": false, "draining": true})))
                .into_response()
        }
        (_, false) => serve(&process.pod.1, request),
    }
}

/// Answers as the application, which echoes an upgraded connection, a body or the headers. Any other path returns the
/// Pod's name.
fn serve(pod: &str, mut request: Request) -> Response {
    if let Some(protocol) = request.headers().get("upgrade").cloned() {
        let upgraded = hyper::upgrade::on(&mut request);
        tokio::spawn(async move {
            let (mut from, mut to) = tokio::io::split(hyper_util::rt::TokioIo::new(upgraded.await?));
            anyhow::Ok(tokio::io::copy(&mut from, &mut to).await?)
        });
        return (StatusCode::SWITCHING_PROTOCOLS, [("connection", "upgrade")], [("upgrade", protocol)], ())
            .into_response();
    }
    match request.uri().path() {
        "/echo" => Response::new(request.into_body()),
        "/headers" => format!("{pod} {:?}\n", request.headers()).into_response(),
        _ => format!("{pod}\n").into_response(),
    }
}

async fn state(State(process): State<Arc<Process>>) -> Json<Value> {
    let activity = *process.activity.lock();
    let load = process.nodes.load(&process.pod);
    if activity == Activity::Down || load.is_silent {
        return std::future::pending().await;
    }
    let cells = load.resident_cells;
    let bytes = load.memory_mib << 20;
    let residents: Vec<_> = (0..cells).map(|cell| format!("Room:{cell:064x}")).collect();
    let mut reply = json!({
        "ownership": "s3",
        "owned_cells": cells,
        "occupied": cells,
        "capacity_waiting": load.capacity_waiting,
        "activation_waiting": 0,
        "restoring": 0,
        "rss_bytes": bytes,
        "in_use_bytes": bytes,
        "residents": residents,
        "published": residents,
        "node_load": {
            "sampled_ms": Timestamp::now().as_millisecond(),
            "pressured": load.pressured,
            "memory_headroom": !load.pressured,
            "draining": activity == Activity::Draining,
            "rebalance_paused": false,
            "resident_cells": cells,
            "host_websockets": load.websockets.unwrap_or(2 * cells),
            "rss_bytes": bytes,
            "in_use_bytes": bytes,
            "cpu_percent_x100": load.cpu_millicores * 10,
        },
        "deployment": {
            "version": load.version,
            "prefix": format!("deploy/app/{}", load.version),
            "generation": 1,
            "swapping": 0,
            "cells": residents.iter().map(|cell| (cell.clone(), json!(1))).collect::<Value>(),
        },
    });
    if !load.is_stock {
        reply["shutdown"] =
            json!({"schema_version": 1, "runtime_generation": format!("{:064x}", *process.generation.lock())});
    }
    Json(reply)
}
