//! Takes a JavaScript policy from `plugin new` through a registry to a live fleet, and tries it with the commands of
//! `make cluster`.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::Duration,
};

use celld_testbed::{Access, Registry, control};
use clap::Parser;
use serde_json::json;

use crate::{
    capacity::policy,
    clusters::eventually,
    fleet::{CLAIMS, Fleet},
    installation::{Installation, wait_for_plugin},
    support::{
        assert_has, merged, persistent,
        projects::{in_project, new_project},
        text, yaml,
    },
};

#[derive(Parser)]
struct Line {
    #[command(subcommand)]
    command: control::Command,
}

/// Ends the server's loop, even when the test fails.
struct StopOnDrop<'a>(&'a AtomicBool);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

#[test]
fn a_new_capacity_policy_sizes_a_live_fleet_by_its_websockets() {
    let folder = new_project("capacity", "js");
    in_project(&folder, "npm run build");
    let registry = Registry::start(Access::Open).unwrap();
    let reference = format!("{}/policies/sockets:v1", registry.host);
    let push = format!("plugin push policy/build/policy.wasm {reference} --plain-http");
    let mut config = yaml(&folder.run(&push).ends(0, &[]).out);
    assert!(config["plugins"]["sockets"].get("limits").is_none(), "{config}");
    config["plugins"]["sockets"]["settings"] = json!({"socketsPerMember": 1000});

    let mut installation = Installation::new();
    installation.configure(&config);
    installation.start("cache");
    let spec = merged(merged(persistent(), policy("ScaleOut")), json!({"capacity": {"scaleOutStep": 2}}));
    let fleet = Fleet::running(&installation.fleets, "shop", spec);
    let cluster = &*installation.cluster;
    cluster.kubectl(&["label", "-n", "fleets", "celldfleet", "shop", "policy=sockets"], "").unwrap();
    wait_for_plugin(&fleet, "sockets", &std::fs::read(folder.path().join("policy/build/policy.wasm")).unwrap());

    let send = |line: &str| {
        let Line { command } = Line::parse_from(["local-cluster"].into_iter().chain(line.split(' ')));
        control::send(&cluster.kubeconfig(), "fleets", &command).map_err(|error| error.to_string())
    };
    let is_stopped = AtomicBool::new(false);
    let mut server = control::Server::new(cluster).unwrap();
    thread::scope(|scope| {
        let _stop = StopOnDrop(&is_stopped);
        scope.spawn(|| {
            while !is_stopped.load(Ordering::Relaxed) {
                server.tick().unwrap();
                thread::sleep(Duration::from_millis(500));
            }
        });
        assert_has(&send("set-load chat --cells 1").unwrap_err(), &["there is no fleet chat"]);
        assert_has(&send("lose-disk shop-9").unwrap_err(), &["shop-9 has no disk"]);
        send("set-load shop --websockets 4501").unwrap();
        fleet.has_members(5);
        // The five members now share the same total.
        let message =
            |words: &str| fleet.status_where(words, |status| text(&status["capacity"]["message"]).contains(words));
        message("4501 WebSockets need 5 members");

        send("crash shop-1").unwrap();
        message("Not every member reports");
        send("fix shop-1").unwrap();
        message("4501 WebSockets need 5 members");

        let claims = fleet.uids(CLAIMS);
        send("lose-disk shop-2").unwrap();
        eventually("a fresh disk", || {
            let now = fleet.uids(CLAIMS);
            anyhow::ensure!(now.len() == 5 && now[2] != claims[2] && now[..2] == claims[..2], "{now:?}");
            Ok(())
        });
    });
}
