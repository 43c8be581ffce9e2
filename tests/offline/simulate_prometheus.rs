//! Tests `simulate --prometheus` against a real Prometheus that holds a week of load.

use std::{fmt::Write, net::TcpListener};

use celld_testbed::Prometheus;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{
    simulate::actions,
    support::{Folder, Run, fleet, items, merged, persistent},
};

const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;

/// Returns eight days of samples. Each member of `shop` uses 50 millicores, and 300 in the last day. Two hours of
/// the day before that are missing. The other series are those that a careless query would count too.
fn history() -> String {
    let now = Timestamp::now().as_second() / 60 * 60;
    let times = || (now - 8 * DAY..=now).step_by(60).filter(|at| !(now - 40 * HOUR..now - 38 * HOUR).contains(at));
    let is_busy = |at: i64| at > now - DAY;
    let mut history = String::new();
    let mut add = |series: &str, value: &dyn Fn(i64) -> i64| {
        times().for_each(|at| writeln!(history, "{series} {} {at}", value(at)).unwrap());
    };
    let cpu_seconds = |at: i64| (at - now + 8 * DAY) / 20 + (at - now + DAY).max(0) / 4;
    for (namespace, pod, container, job) in [
        ("fleets", "shop-0", "celld", "cadvisor"),
        ("fleets", "shop-1", "celld", "cadvisor"),
        ("fleets", "shop-2", "celld", "cadvisor"),
        ("fleets", "shop-2", "celld", "resource"),
        ("fleets", "shop-2", "proxy", "cadvisor"),
        ("fleets", "shop-web-0", "celld", "cadvisor"),
        ("fleets", "shop-7d4b9c8f6d-x2k9p", "celld", "cadvisor"),
        ("other", "shop-3", "celld", "cadvisor"),
    ] {
        let labels = format!(r#"{{namespace="{namespace}",pod="{pod}",container="{container}",job="{job}"}}"#);
        add(&format!("container_cpu_usage_seconds_total{labels}"), &cpu_seconds);
        add(&format!("container_memory_working_set_bytes{labels}"), &|_| 200 << 20);
    }
    let renamed = r#"{namespace="celld-system",exported_namespace="fleets",fleet="shop"}"#;
    add(&format!("celld_fleet_resident_cells{renamed}"), &|at| if is_busy(at) { 700 } else { 100 });
    // One member does not report in the last half hour.
    add(&format!("celld_fleet_ready_replicas{renamed}"), &|_| 3);
    add(&format!("celld_fleet_reporting_members{renamed}"), &|at| if at > now - HOUR / 2 { 2 } else { 3 });
    add(r#"requests{service="shop"}"#, &|at| if is_busy(at) { 500 } else { 100 });
    history
}

struct Simulation {
    prometheus: Prometheus,
    folder: Folder,
}

impl Simulation {
    /// `plugin` is bound in `config.yaml`, which also has the server's header.
    fn run(&self, spec: Value, plugin: Value, flags: &str) -> Run {
        let (header, password) = Prometheus::HEADER;
        let server = json!({"url": self.prometheus.url, "headers": {header: password}});
        let config = json!({"prometheus": server, "plugins": {"p": plugin}, "bindings": [{"capacity": "p"}]});
        self.folder.write("config.yaml", config.to_string());
        let capacity = json!({"capacity": {"mode": "Automatic", "sampleIntervalSeconds": 300, "maxAgeSeconds": 300}});
        self.folder.write("fleet.json", fleet("fleets", "shop", merged(capacity, spec)).to_string());
        self.folder.run(&format!("simulate -f fleet.json --config config.yaml -o json {flags}"))
    }
}

#[test]
fn a_week_of_load_and_signals_comes_straight_from_prometheus() {
    let simulation =
        Simulation { prometheus: Prometheus::start(&json!({}), &history()).unwrap(), folder: Folder::new() };
    let url = &simulation.prometheus.url;
    let builtin = || json!({"builtin": "capacity"});
    let cpu = |report: &Value, hour: usize| report["steps"][hour * 12]["cpuMillicores"].as_f64();

    let week = simulation.run(persistent(), builtin(), &format!("--prometheus {url} --since 7d"));
    let week = week.ends(0, &["have gaps", "so they are not used: activation_waiting"]).json();
    assert_eq!(week["seconds"], 7 * DAY);
    assert_eq!([cpu(&week, 1), cpu(&week, 129), cpu(&week, 160)], [Some(150.0), None, Some(900.0)]);
    // The last 81 minutes come from a second query, since one query takes 10,000 points.
    assert_eq!(cpu(&week, 167), Some(900.0));
    let (first_at, _) = actions(&week)[0];
    assert!((6 * DAY..6 * DAY + HOUR).contains(&first_at), "{first_at}");
    assert_eq!(week["peakReplicas"], 5);

    let recent = format!("--prometheus {url} --since 2h");
    assert_eq!(
        cpu(&simulation.run(json!({}), builtin(), &recent).json(), 1),
        Some(300.0),
        "the Deployment has one Pod"
    );
    let cells = json!({"builtin": "cells-per-member", "settings": {"perMember": 100}});
    let by_signal = json!({"settings": {"signal": "rate"}, "signals": {"rate": r#"requests{service="$fleet"}"#}});
    let report = simulation.run(persistent(), cells.clone(), &recent).json();
    assert_eq!([&report["steps"][12]["reason"], &report["steps"][22]["reason"]], ["SizedToDemand", "DemandUnknown"]);
    for (plugin, flags, members) in [
        (cells.clone(), "", 7),
        (cells.clone(), "--query resident_cells=vector(360)", 4),
        (merged(cells.clone(), by_signal.clone()), "", 5),
        (merged(cells, by_signal), "--query rate=vector(600)", 6),
    ] {
        let report = simulation.run(persistent(), plugin, &format!("{recent} {flags}")).ends(0, &[]).json();
        assert_eq!(report["peakReplicas"], members, "{flags}");
    }

    let month = simulation.run(
        persistent(),
        builtin(),
        &format!("--prometheus {url} --since 30d --step 1h --query cpu=vector(0)>1"),
    );
    let month = month.ends(0, &["so the run starts then", "so they are not used", "cpu_millicores"]).json();
    assert!(month["seconds"].as_i64().unwrap() <= 8 * DAY);

    // The same server under another URL does not get the configuration's header.
    let port = url.rsplit(':').next().unwrap();
    for (flags, expected) in [
        (format!("--prometheus http://127.0.0.3:0{port}"), "status 401; add --token-file or --header"),
        (format!("{recent} --header Authorization:wrong"), "status 401"),
        (format!("{recent} --query cpu=container_memory_working_set_bytes"), "the query must give one number"),
        (format!("{recent} --query cpu=sum("), "it refused the query"),
        (format!("{recent} --query cpus=up"), "there is no field"),
        (format!("{recent} --step 3h"), "--step is out of range"),
        (format!("--prometheus {url} --since 400d"), "limit of 366 days"),
        ("--prometheus localhost:9090".to_owned(), "write it like http://localhost:9090"),
    ] {
        simulation.run(persistent(), builtin(), &flags).ends(2, &[expected]);
    }
    let unknown = fleet("fleets", "chat", json!({"capacity": {}})).to_string();
    let line = format!("simulate -f - --config config.yaml {recent}");
    simulation
        .folder
        .pipe(&line, &unknown)
        .ends(2, &["has no load of this fleet", "container_cpu_usage_seconds_total"]);
    let absurd = simulation.run(persistent(), builtin(), &format!("{recent} --query cpu=vector(0.9)"));
    assert!(!items(&absurd.ends(0, &["looks like cores"]).json()["steps"]).is_empty());
}

#[test]
fn a_partial_reply_counts_as_unknown() {
    // Prometheus answers from its own data when a remote store is down, and adds a warning.
    let closed = TcpListener::bind("127.0.0.5:0").unwrap().local_addr().unwrap();
    let store =
        json!({"url": format!("http://{closed}/read"), "read_recent": true, "required_matchers": {"service": "shop"}});
    let prometheus = Prometheus::start(&json!({"remote_read": [store]}), &history()).unwrap();
    let simulation = Simulation { prometheus, folder: Folder::new() };
    let settings = json!({"perMember": 100, "signal": "rate"});
    let plugin = json!({"builtin": "cells-per-member", "settings": settings, "signals": {"rate": r#"requests{service="$fleet"}"#}});
    let run = simulation.run(persistent(), plugin, &format!("--prometheus {} --since 2h", simulation.prometheus.url));
    let report = run.ends(0, &["a reply for signal rate is partial, and counts as unknown"]).json();
    assert_eq!((actions(&report), &report["steps"][0]["reason"]), (vec![], &json!("DemandUnknown")));

    // Memory that is unknown must not count as no memory, which would let the built-in remove members.
    let flags =
        format!(r#"--prometheus {} --since 2h --query memory=requests{{service="shop"}}"#, simulation.prometheus.url);
    let report = simulation.run(persistent(), json!({"builtin": "capacity"}), &flags).ends(0, &["is partial"]).json();
    assert_eq!((actions(&report), &report["steps"][0]["reason"]), (vec![], &json!("IncompleteMetrics")));
}
