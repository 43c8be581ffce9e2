//! Measures admission reviews over TLS on loopback, and swaps of a plugin during reviews. The client runs on the same
//! machine.

use std::{
    cell::Cell,
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use celld_testbed::{Operator, guests, wait_for};
use futures::future::try_join_all;
use http_body_util::{BodyExt, Full};
use hyper::{Request, body::Bytes, client::conn::http1};
use hyper_util::rt::TokioIo;
use rustls::{ClientConfig, RootCertStore};
use serde_json::json;
use tokio::{net::TcpStream, runtime::Runtime};
use tokio_rustls::TlsConnector;

use crate::{
    Programs,
    environment::{self, Environment},
    figures::{Times, print_figure, print_ratio, print_time},
    usage::processor_time,
};

const CONNECTIONS: usize = 16;
const BURSTS: u32 = 10;
const BURST: Duration = Duration::from_secs(2);
const SWAP_TIMEOUT: Duration = Duration::from_secs(10);
const SWAPS: u32 = 10;

/// An operator that has the built-in validation and one custom rule.
struct Server {
    operator: Operator,
    environment: Environment,
    times: Vec<Duration>,
    busy: Duration,
}

impl Server {
    fn start(program: &Path, runtime: &Runtime) -> Result<Self> {
        let environment = Environment::new(program)?;
        let file = environment.cluster.folder().join("rules.wasm");
        std::fs::write(&file, guests::HOUSE_RULES)?;
        let plugin = json!({"file": file, "settings": {"requiredLabels": ["team"]}});
        let configuration = json!({"plugins": {"rules": plugin}, "bindings": [{"validation": ["rules"]}]});
        environment.cluster.configure(&configuration.to_string())?;
        let operator = environment.start_operator()?;
        let mut connection = wait_for("the webhook", || runtime.block_on(Connection::open(&environment)))?;
        let answer = runtime.block_on(connection.send(&review("")))?;
        ensure!(answer.contains("house.label"), "the custom rule is not in force: {answer}");
        Ok(Self { operator, environment, times: Vec::new(), busy: Duration::ZERO })
    }

    fn take_load(&mut self, runtime: &Runtime) -> Result<()> {
        let before = processor_time(&self.operator)?;
        self.times.extend(runtime.block_on(load(&self.environment, &review("shop")))?);
        self.busy += processor_time(&self.operator)?.saturating_sub(before);
        Ok(())
    }

    /// Prints the figures, and returns the reviews a second.
    fn report(&self, title: &str) -> f64 {
        let times: Times = self.times.iter().copied().collect();
        let rate = f64::from(times.count()) / (BURSTS * BURST).as_secs_f64();
        let cost = self.busy / times.count();
        print_figure(
            title,
            format_args!("{rate:.0} reviews a second, p99 {:.1?}, {cost:.0?} of CPU each", times.percentile(99)),
        );
        rate
    }
}

pub fn run(programs: &Programs) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let mut server = Server::start(&programs.operator, &runtime)?;
    let mut baseline = programs.baseline.as_ref().map(|program| Server::start(program, &runtime)).transpose()?;
    // The two programs take turns, so that whatever slows the machine slows both.
    for _ in 0..BURSTS {
        server.take_load(&runtime)?;
        if let Some(baseline) = &mut baseline {
            baseline.take_load(&runtime)?;
        }
    }
    let rate = server.report(&format!("webhook, reviews of {} bytes", review("shop").len()));
    if let Some(baseline) = baseline {
        print_ratio("reviews a second", rate / baseline.report("the baseline's webhook"), 1.5..);
    }
    swap(&server.environment, &runtime)
}

/// Returns the review of a new fleet that has this value in its label `team`.
fn review(team: &str) -> Bytes {
    let mut fleet = environment::manifest("fleets", 9);
    fleet["metadata"]["labels"] = json!({"team": team});
    let user = json!({"username": "system:serviceaccount:argocd:controller", "groups": ["system:serviceaccounts", "system:authenticated"]});
    let request = json!({
        "uid": "0d3e4b7a-8a6f-1c52-9c11-5e2f7d904b63",
        "kind": {"group": celld_api::GROUP, "version": "v1alpha1", "kind": "CelldFleet"},
        "resource": {"group": celld_api::GROUP, "version": "v1alpha1", "resource": "celldfleets"},
        "name": "fleet9",
        "namespace": "fleets",
        "operation": "CREATE",
        "userInfo": user,
        "object": fleet,
    });
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}).to_string().into()
}

async fn load(environment: &Environment, review: &Bytes) -> Result<Vec<Duration>> {
    let end = Instant::now() + BURST;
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
    let review = review("shop");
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
            ensure!(!answer.contains("celld.plugin.") && start.elapsed() < SWAP_TIMEOUT, "{answer}");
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
