//! Tests the router under the chart's RBAC, called from the addresses of simulated Pods.

use std::{
    collections::BTreeSet,
    io::{Read, Write},
    net::{IpAddr, SocketAddr, TcpListener, TcpStream},
    path::Path,
    thread,
    time::Duration,
};

use anyhow::{Context, ensure};
use celld_testbed::{Api, Operator, chart};
use serde_json::{Value, json};

use crate::{
    clusters::eventually,
    fleet::Fleet,
    grants,
    installation::Installation,
    preview::{POLICIES, PREVIEWS, Preview, parent, policy},
    startup::http_get,
    support::{PROGRAM, assert_has, rendered, text},
};

struct Setup {
    installation: Installation,
    shop: Fleet,
    /// The addresses of the edge port, the internal port and the metrics.
    ports: [SocketAddr; 3],
    /// The address of a Pod of the pool's routing source.
    proxy: IpAddr,
}

fn values() -> Value {
    json!({"router": {"enabled": true, "namespaces": ["fleets"], "sourceNamespaces": ["edge"]}})
}

fn free_ports() -> [SocketAddr; 3] {
    [(); 3].map(|()| TcpListener::bind("127.0.0.10:0").unwrap()).map(|listener| listener.local_addr().unwrap())
}

fn pod(api: &Api, name: &str, labels: Value) -> IpAddr {
    let spec = json!({"serviceAccountName": "celld", "containers": [{"name": "main", "image": "caller"}]});
    api.create("pods", &json!({"metadata": {"name": name, "labels": labels}, "spec": spec})).unwrap();
    eventually("an address", || Ok(text(&api.get("pods", name)?.context("it is gone")?["status"]["podIP"]).parse()?))
}

impl Setup {
    /// Starts the operator and a parent fleet, and does not start the router yet.
    fn new() -> Self {
        let mut installation = Installation::new();
        let edge = installation.cluster.fleet_namespace("edge").unwrap();
        let mut objects = celld_manifest::read(chart::render(&values(), &["router"]).unwrap().as_bytes()).unwrap();
        // The Lease is left out as Argo CD leaves it out.
        objects.retain(|object| object.value["kind"] != "Deployment" && object.value["kind"] != "Lease");
        let objects: Vec<_> = objects.into_iter().map(|object| object.value).collect();
        installation
            .cluster
            .kubectl(&["create", "-f", "-"], &json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string())
            .unwrap();
        installation.flags.push("--router-namespaces=fleets".to_owned());
        installation.configure(&json!({}));
        installation.start("cache");
        let shop = Fleet::running(
            &installation.fleets,
            "shop",
            parent("fleets", json!({"routing": {"source": {"namespace": "edge"}}})),
        );
        Self { proxy: pod(&edge, "proxy", json!({"app": "proxy"})), installation, shop, ports: free_ports() }
    }

    /// Starts the replica of this name, which gets all later requests.
    fn start_router(&mut self, name: &str, extra_flags: &str) -> Operator {
        self.ports = free_ports();
        let [edge, internal, metrics] = self.ports;
        let line = format!(
            "router -n fleets --source-namespaces=edge --edge-bind-address={edge} --internal-bind-address={internal} --metrics-bind-address={metrics} {extra_flags}"
        );
        let (cluster, flags) = (&self.installation.cluster, line.split_whitespace().collect::<Vec<_>>());
        let kubeconfig = cluster.kubeconfig_of("fleets", "celld-router").unwrap();
        cluster.start_with(&kubeconfig, name, Path::new(PROGRAM), &flags, "routing").unwrap()
    }

    /// Sends the head of a request from this address.
    fn open(&self, caller: IpAddr, port: usize, head: &str) -> TcpStream {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build().unwrap();
        let socket = tokio::net::TcpSocket::new_v4().unwrap();
        socket.bind((caller, 0).into()).unwrap();
        let mut stream = runtime.block_on(async { socket.connect(self.ports[port]).await?.into_std() }).unwrap();
        stream.set_nonblocking(false).and_then(|()| stream.set_read_timeout(Some(Duration::from_mins(3)))).unwrap();
        stream.write_all(format!("{}\r\n\r\n", head.trim().replace('\n', "\r\n")).as_bytes()).unwrap();
        stream
    }

    fn get(&self, caller: IpAddr, port: usize, headers: &str) -> String {
        let mut answer = String::new();
        self.open(caller, port, &format!("GET /headers HTTP/1.1\nConnection: close\n{headers}"))
            .read_to_string(&mut answer)
            .unwrap();
        answer
    }

    fn visit(&self, preview: &Preview) -> String {
        self.get(self.proxy, 0, &host(preview))
    }
}

fn host(preview: &Preview) -> String {
    format!("Host: {}.previews.example.com", preview.child)
}

#[track_caller]
fn read_until(stream: &mut TcpStream, words: &str) {
    let mut received = Vec::new();
    while !received.ends_with(words.as_bytes()) {
        let mut byte = [0];
        assert_eq!(stream.read(&mut byte).unwrap(), 1, "{}", String::from_utf8_lossy(&received));
        received.extend(byte);
    }
}

#[test]
fn a_preview_sleeps_wakes_once_for_a_hundred_requests_is_extended_expires_and_is_deleted() {
    let mut setup = Setup::new();
    let api = setup.installation.fleets.clone();
    api.create(POLICIES, &policy(json!({"sleepAfterIdle": "10s", "defaultTTL": "1h", "expiredGracePeriod": "2h"})))
        .unwrap();
    let preview = Preview::create(&api, "search", json!({}));
    let (child, ready) = (preview.fleet(), preview.ready());
    let route = api.get("ingresses", &format!("{}-routing", preview.child)).unwrap().unwrap();
    assert_has(&route["spec"].to_string(), &[r#"{"name":"celld-router","port":{"number":8080}}"#]);
    for fleet in [&child, &setup.shop] {
        let rule = &fleet.child("networkpolicies")["spec"]["ingress"][1];
        assert_has(&rule.to_string(), &["celld-router", r#""ports":[{"port":8080,"protocol":"TCP"}]"#]);
    }
    // With no router, idleness does not put the preview to sleep. Nor does the annotation, on a fleet that is no
    // preview's.
    setup.shop.patch_metadata(json!({"annotations": {"celld.eric.dev/sleeping": "now"}}));
    eventually("the operator to look for a router", || {
        ensure!(setup.installation.cluster.operator_requests()?.iter().any(|it| it.name == "celld-router"));
        Ok(())
    });
    assert_eq!(
        (preview.phases().last().unwrap().as_str(), &setup.shop.settled()["readyReplicas"]),
        ("Ready", &json!(1))
    );

    let _router = setup.start_router("router", "");
    let asleep = preview.status_where("sleep", |status| status["phase"] == "Sleeping");
    child.status_where("no member", |status| status["replicas"] == 0 && status.get("desiredReplicas").is_none());
    assert!(
        asleep["sleptAt"].is_string() && asleep["url"] == ready["url"] && asleep["storageURL"] == ready["storageURL"]
    );
    setup.installation.start("cache");

    let generation = child.workload()["metadata"]["generation"].as_u64().unwrap();
    let mut socket = setup.open(
        setup.proxy,
        0,
        &format!("GET / HTTP/1.1\n{}\nConnection: Upgrade\nUpgrade: websocket", host(&preview)),
    );
    let answers: Vec<_> = thread::scope(|scope| {
        let visits: Vec<_> = (0..100).map(|_| scope.spawn(|| setup.visit(&preview))).collect();
        visits.into_iter().map(|visit| visit.join().unwrap()).collect()
    });
    for answer in &answers {
        assert_has(answer, &["200 OK", "x-celld-upstream: preview", &format!("{}-0", preview.child)]);
    }
    read_until(&mut socket, "101 Switching Protocols");
    // An open WebSocket that sends nothing keeps the preview awake for well over the idle time.
    let woken: jiff::Timestamp = text(&preview.ready()["lastActivity"]).parse().unwrap();
    preview.status_where("later activity", |status| {
        text(&status["lastActivity"]) > (woken + jiff::SignedDuration::from_secs(15)).to_string().as_str()
    });
    socket.write_all(b"still here").unwrap();
    read_until(&mut socket, "still here");
    assert_eq!(child.workload()["metadata"]["generation"], generation + 1);

    preview.edit(json!({"ttlSeconds": 7200, "sleepAfterIdle": "0s"}));
    let extended = preview.ready();
    drop(socket);
    let [before, after, deleted] = [&ready["expiresAt"], &extended["expiresAt"], &extended["deleteAt"]]
        .map(|at| text(at).parse::<jiff::Timestamp>().unwrap());
    assert_eq!([after.duration_since(before).as_hours(), deleted.duration_since(after).as_hours()], [1, 2]);
    preview.age(&setup.installation.cluster, 2);
    preview.is("Expired", "LifetimeExceeded");
    assert_has(&setup.visit(&preview), &["410 Gone", "x-celld-upstream: router"]);
    setup.installation.start("cache");
    preview.age(&setup.installation.cluster, 2);
    preview.gone();
    let events =
        ["Sleeping Sleep", "Woken Wake", "ExpiryExtended ExtendTTL", "Expired Expire", "ExpiredDeleted Delete"];
    assert_eq!(preview.events(), events.map(|words| format!("operator Normal {words}")));
}

#[test]
fn it_routes_by_host_header_and_baggage_and_is_no_way_around_a_network_policy() {
    let mut setup = Setup::new();
    let _router = setup.start_router("router", "--wake-timeout=5s --max-held-requests=1");
    let api = setup.installation.fleets.clone();
    let [preview, other] = ["search", "other"].map(|name| Preview::create(&api, name, json!({})));
    for preview in [&preview, &other] {
        preview.ready();
    }
    let client_of = |name: &str, fleet: &str| pod(&api, name, json!({"celld.eric.dev/client-of": fleet}));
    let (tester, shopper, impostor) = (
        client_of("tester", &preview.child),
        client_of("shopper", "shop"),
        pod(&api, "impostor", json!({"app": "proxy"})),
    );
    let (edge, own) = (host(&preview), format!("{}-0", preview.child));
    let marked = [own.as_str(), "x-celld-upstream: preview", r#""x-celld-preview": "search""#];
    let cases: [(IpAddr, usize, &str, &[&str]); 11] = [
        (tester, 1, "Host: celld-router\nX-Celld-Preview: search", &marked),
        (
            tester,
            1,
            "Host: celld-router\nbaggage: a=1, celld-preview = search;ttl=1\nbaggage: b=2",
            &[&own, r#""baggage": "a=1,b=2,celld-preview=search""#],
        ),
        (shopper, 1, "Host: celld-router", &["shop-", "x-celld-upstream: baseline"]),
        (setup.proxy, 0, &format!("{edge}\nX-Celld-Preview: other\nbaggage: celld-preview=other"), &marked),
        (setup.proxy, 0, "Host: shop.example.com\nX-Celld-Preview: search", &["404", "x-celld-upstream: router"]),
        (shopper, 1, "Host: celld-router\nX-Celld-Preview: nobody", &["404", "There is no preview nobody"]),
        (shopper, 1, &format!("Host: p-{}.previews.example.com", "0".repeat(32)), &["404"]),
        (tester, 1, "Host: celld-router", &["403", "client-of=shop"]),
        (tester, 1, "Host: celld-router\nX-Celld-Preview: other", &["403"]),
        (impostor, 0, &edge, &["403"]),
        ("127.0.0.11".parse().unwrap(), 0, &edge, &["403", "knows no Pod"]),
    ];
    for (caller, port, headers, expected) in cases {
        let answer = setup.get(caller, port, headers);
        assert_has(&answer, expected);
        assert!(!answer.contains("preview=other"), "{answer}");
    }
    let mut peer_port =
        setup.open(setup.proxy, 0, &format!("GET http://{}.previews.example.com:8081/state HTTP/1.1", preview.child));
    read_until(&mut peer_port, &own);
    // Each piece comes back before the next is sent.
    let mut upload = setup.open(setup.proxy, 0, &format!("POST /echo HTTP/1.1\n{edge}\nTransfer-Encoding: chunked"));
    for piece in ["first", "later"] {
        upload.write_all(format!("5\r\n{piece}\r\n").as_bytes()).unwrap();
        read_until(&mut upload, piece);
    }
    drop(upload);

    setup.installation.cluster.nodes.crash_member("fleets", &own);
    preview.edit(json!({"sleepAfterIdle": "10s"}));
    preview.status_where("the crash", |status| status["phase"] == "Pending");
    let mut codes = thread::scope(|scope| {
        [(); 2].map(|()| scope.spawn(|| setup.visit(&preview)[9..12].to_owned())).map(|it| it.join().unwrap())
    });
    codes.sort();
    assert_eq!(codes, ["503", "504"]);
    eventually("the Event", || {
        ensure!(preview.events() == ["router Warning WakeTimeout Wake"], "{:?}", preview.events());
        Ok(())
    });
    let unknown = setup.shop.events().iter().filter(|event| *event == "Warning UnknownEnvironment").count();
    assert!((1..=2).contains(&unknown), "three requests, within two minutes, made {unknown} Events");
    let series = [
        "unknown_env_total 3",
        "edge_headers_dropped_total 2",
        "wake_timeouts_total 1",
        r#"requests_total{upstream="baseline",code="200"} 1"#,
        "request_duration_seconds_bucket",
    ];
    assert_has(
        &http_get(&setup.ports[2].to_string(), "/metrics"),
        &series.map(|series| format!("celld_router_{series}")).each_ref().map(String::as_str),
    );

    let own_roles = rendered(values()).into_iter().filter(|it| {
        text(&it["metadata"]["name"]).starts_with("celld-router") && it["metadata"]["name"] != "celld-router-lease"
    });
    let requests = setup.installation.cluster.requests_of("system:serviceaccount:fleets:celld-router").unwrap();
    let mut used: BTreeSet<_> = requests.iter().map(|it| format!("{} {} {}", it.verb, it.group, it.resource)).collect();
    // The audit log shows the apply that created the Lease as a patch.
    assert!(requests.iter().any(|it| it.resource == "leases" && it.code == 201));
    used.insert("create coordination.k8s.io leases".to_owned());
    assert_eq!(used, grants::of(&own_roles.collect::<Vec<_>>()));

    // Without its router, a preview is woken and its route leads to its own Service again, whatever the rollout.
    other.edit(json!({"sleepAfterIdle": "10s"}));
    other.is("Sleeping", "Sleeping");
    api.delete(PREVIEWS, "search").unwrap();
    setup.installation.flags.clear();
    setup.installation.configure(&json!({"rollout": {"paused": true}}));
    setup.installation.start("cache");
    other.ready();
    other.status_where("its own route", |_| {
        !json!(other.fleet().owned("ingresses")).to_string().contains("celld-router")
    });
}

#[test]
fn a_caller_reaches_the_parent_that_it_names_and_no_other() {
    let mut setup = Setup::new();
    let _router = setup.start_router("router", "");
    let api = setup.installation.fleets.clone();
    let shopper = pod(&api, "shopper", json!({"celld.eric.dev/client-of": "shop"}));
    let ask = |caller, name: &str| setup.get(caller, 1, &format!("Host: celld-router\nX-Celld-Fleet: {name}"));
    assert_has(&ask(shopper, ""), &["200 OK", "shop-"]);
    assert_has(&ask(shopper, "blog"), &["404", "There is no fleet blog"]);

    Fleet::running(&api, "blog", parent("fleets", json!({"storage": {"bucket": "blog-pool"}})));
    let reader = pod(&api, "reader", json!({"celld.eric.dev/client-of": "blog"}));
    eventually("the second parent", || {
        let answer = ask(reader, "blog");
        ensure!(answer.contains("200 OK") && answer.contains("blog-"), "{answer}");
        Ok(())
    });
    assert_has(&ask(shopper, "shop"), &["200 OK", "shop-"]);
    assert_has(&ask(shopper, "blog"), &["403", "client-of=blog"]);
    assert_has(&ask(shopper, ""), &["404", "or several"]);
    assert_has(&setup.get(setup.proxy, 0, "Host: celld-router\nX-Celld-Fleet: shop"), &["404"]);
}

#[test]
fn a_replica_that_is_told_to_stop_finishes_its_requests_and_another_takes_the_rest() {
    let mut setup = Setup::new();
    let preview = Preview::create(&setup.installation.fleets, "search", json!({}));
    preview.ready();
    let mut first = setup.start_router("first", "");
    let head = format!("POST /echo HTTP/1.1\n{}\nTransfer-Encoding: chunked", host(&preview));
    let (mut upload, old_edge) = (setup.open(setup.proxy, 0, &head), setup.ports[0]);
    upload.write_all(b"5\r\nfirst\r\n").unwrap();
    read_until(&mut upload, "first");
    let _second = setup.start_router("second", "");

    first.signal("TERM").unwrap();
    eventually("it to take no new request", || {
        ensure!(TcpStream::connect(old_edge).is_err());
        Ok(())
    });
    assert_has(&setup.visit(&preview), &["200 OK"]);
    upload.write_all(b"5\r\nlater\r\n0\r\n\r\n").unwrap();
    read_until(&mut upload, "later\r\n0\r\n\r\n");
    eventually("it to end", || {
        ensure!(!first.is_running());
        Ok(())
    });
}

#[test]
fn a_new_revision_or_the_annotation_that_deploy_sets_wakes_a_sleeping_preview() {
    let mut setup = Setup::new();
    let _router = setup.start_router("router", "");
    let api = &setup.installation.fleets;
    let preview = Preview::create(api, "search", json!({"sleepAfterIdle": "10s", "revision": "a"}));
    preview.ready();
    for change in
        [json!({"spec": {"revision": "b"}}), json!({"metadata": {"annotations": {"celld.eric.dev/wake": "true"}}})]
    {
        preview.fleet().wait_for_reason("Sleeping");
        api.patch(PREVIEWS, "search", &change).unwrap();
        preview.ready();
    }
    assert!(preview.get()["metadata"]["annotations"].get("celld.eric.dev/wake").is_none());
    assert_eq!(preview.events().iter().filter(|event| event.contains("Woken")).count(), 2);
}
