//! Measures admission reviews over TLS on loopback, and swaps of a plugin during reviews. The client runs on the same
//! machine.

use std::{
    cell::Cell,
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use celld_testbed::{guests, wait_for};
use futures::future::try_join_all;
use http_body_util::{BodyExt, Full};
use hyper::{Request, body::Bytes, client::conn::http1};
use hyper_util::rt::TokioIo;
use rustls::{ClientConfig, RootCertStore};
use serde_json::json;
use tokio::{net::TcpStream, runtime::Runtime};
use tokio_rustls::TlsConnector;

use crate::{
    environment::{self, Environment, processor_time},
    figures::{Times, print_figure, print_result, print_time},
};

const CONNECTIONS: usize = 16;
const LOAD: Duration = Duration::from_secs(10);
const SWAPS: u32 = 10;

pub fn run(program: &Path) -> Result<()> {
    let environment = Environment::new(program)?;
    let operator = environment.start_operator()?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    wait_for("the webhook", || runtime.block_on(Connection::open(&environment)))?;
    // With the fleet as the old object and no new one, the server reads as much and has nothing to ask a plugin.
    let bare = runtime.block_on(load(&environment, &review("oldObject")))?;
    let before = processor_time(&operator)?;
    let times = runtime.block_on(load(&environment, &review("object")))?;
    let cost = processor_time(&operator)?.saturating_sub(before) / times.count();
    let [rate, bare] = [&times, &bare].map(|times| f64::from(times.count()) / LOAD.as_secs_f64());
    print_figure(
        "webhook",
        format_args!("{} bytes and {cost:.0?} of the operator's CPU a review", review("object").len()),
    );
    print_result("webhook, reviews a second", format_args!("{rate:.0}"), "at least 10000", rate >= 10_000.0);
    print_time("webhook, p99", times.percentile(99), Duration::from_millis(5));
    print_result(
        "webhook, against no plugin",
        format_args!("{:.2} of {bare:.0}", rate / bare),
        "a third",
        3.0 * rate >= bare,
    );
    swap(&environment, &runtime)
}

fn review(key: &str) -> Bytes {
    let user = json!({"username": "system:serviceaccount:argocd:controller", "groups": ["system:serviceaccounts", "system:authenticated"]});
    let request = json!({
        "uid": "0d3e4b7a-8a6f-1c52-9c11-5e2f7d904b63",
        "kind": {"group": celld_api::GROUP, "version": "v1alpha1", "kind": "CelldFleet"},
        "resource": {"group": celld_api::GROUP, "version": "v1alpha1", "resource": "celldfleets"},
        "name": "fleet9",
        "namespace": "fleets",
        "operation": "CREATE",
        "userInfo": user,
        key: environment::manifest("fleets", 9),
    });
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}).to_string().into()
}

async fn load(environment: &Environment, review: &Bytes) -> Result<Times> {
    let end = Instant::now() + LOAD;
    let client = async |_| {
        let mut connection = Connection::open(environment).await?;
        let mut times = Vec::new();
        while let Some(start) = Some(Instant::now()).filter(|now| *now < end) {
            let answer = connection.send(review).await?;
            times.push(start.elapsed());
            ensure!(answer.contains(r#""allowed":true"#), "{answer}");
        }
        Ok(times)
    };
    Ok(try_join_all((0..CONNECTIONS).map(client)).await?.into_iter().flatten().collect())
}

/// Measures the time from the edit of the ConfigMap until a review shows the new settings. Reviews go on all the while.
fn swap(environment: &Environment, runtime: &Runtime) -> Result<()> {
    let mut connection = runtime.block_on(Connection::open(environment))?;
    let review = review("object");
    let calls = Cell::new(0);
    let mut time = |module: u32, label: String| {
        let file = environment.cluster.folder().join(format!("rules-{module}.wasm"));
        if !file.exists() {
            std::fs::write(&file, guests::variant(guests::HOUSE_RULES, module))?;
        }
        let plugin = json!({"file": file, "settings": {"requiredLabels": [label]}});
        let start = Instant::now();
        environment
            .cluster
            .configure(&json!({"plugins": {"rules": plugin}, "bindings": [{"validation": ["rules"]}]}).to_string())?;
        loop {
            let answer = runtime.block_on(connection.send(&review))?;
            calls.set(calls.get() + 1);
            ensure!(!answer.contains("celld.plugin.") && start.elapsed() < LOAD, "{answer}");
            if answer.contains(&label) {
                return Ok(start.elapsed());
            }
            std::thread::sleep(Duration::from_millis(2));
        }
    };
    let cold: Times = (0..SWAPS).map(|module| time(module, format!("cold-{module}"))).collect::<Result<_>>()?;
    let cached: Times = (0..SWAPS).map(|round| time(SWAPS - 1, format!("cached-{round}"))).collect::<Result<_>>()?;
    print_figure(
        "swap",
        format_args!(
            "a module of {} KB; {} reviews meanwhile, none failed",
            guests::HOUSE_RULES.len() / 1000,
            calls.get()
        ),
    );
    print_figure("swap to a new module, median", format_args!("{:.0?}", cold.median()));
    print_time("swap to a new module, slowest", cold.percentile(100), Duration::from_secs(1));
    print_time(
        "swap of settings, with the module compiled, slowest",
        cached.percentile(100),
        Duration::from_millis(100),
    );
    Ok(())
}

struct Connection(http1::SendRequest<Full<Bytes>>);

impl Connection {
    async fn open(environment: &Environment) -> Result<Self> {
        let mut roots = RootCertStore::empty();
        roots.add(environment.certificate.clone())?;
        // rustls deprecates ring, which the Kubernetes client uses.
        #[allow(deprecated)]
        let config = ClientConfig::builder().with_root_certificates(roots).with_no_client_auth();
        let stream = TcpStream::connect(environment.webhook).await?;
        stream.set_nodelay(true)?;
        let stream = TlsConnector::from(Arc::new(config)).connect("localhost".try_into()?, stream).await?;
        let (sender, driver) = http1::handshake(TokioIo::new(stream)).await?;
        tokio::spawn(driver);
        Ok(Self(sender))
    }

    async fn send(&mut self, review: &Bytes) -> Result<String> {
        let request = Request::post("/validate").header("host", "localhost").header("content-type", "application/json");
        self.0.ready().await?;
        let answer = self.0.send_request(request.body(Full::new(review.clone()))?).await?;
        Ok(String::from_utf8(answer.collect().await?.to_bytes().into())?)
    }
}
