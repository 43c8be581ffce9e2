//! Tests swaps of plugins in a running operator.

use base64::{Engine, prelude::BASE64_STANDARD};
use celld_catalog::source;
use celld_testbed::{
    Access, Cluster, Load, Registry,
    guests::{self, CELLS_PER_MEMBER, WASI_USER},
};
use serde_json::json;

use crate::{
    capacity,
    clusters::{child_writes, start_operator},
    fleet::{Fleet, condition},
    installation::{Installation, policy, wait_for_plugin},
    support::{Folder, assert_has, merged, ordered, text},
};

#[test]
fn a_rotated_pull_secret_is_used_without_a_restart_or_an_edit() {
    let (mut installation, registry) = (Installation::new(), Registry::start(Access::Password).unwrap());
    let secret = |password: &str| {
        let data = json!({".dockerconfigjson": BASE64_STANDARD.encode(registry.docker_config(password).to_string())});
        json!({"metadata": {"name": "registry"}, "type": "kubernetes.io/dockerconfigjson", "data": data})
    };
    let config = |component: &[u8]| {
        json!({
            "plugins": {"rules": {"oci": registry.oras_push("rules", component, None).unwrap()}},
            "bindings": [{"validation": ["rules"]}],
            "registries": {&registry.host: registry.entry().unwrap()},
            "pullSecrets": ["registry"],
        })
    };
    installation.configure(&config(WASI_USER));
    installation.start("cache");
    installation.wait_for_event("PluginUnavailable", "the Secret celld-system/registry does not exist");
    installation.home.create("secrets", &secret(Registry::PASSWORD)).unwrap();
    let fleet = Fleet::running(&installation.fleets, "shop", json!({}));

    registry.set_password("second-password").unwrap();
    let next = guests::variant(WASI_USER, 1);
    installation.configure(&config(&next));
    installation.wait_for_event("ConfigurationRejected", "it refused the credentials");
    wait_for_plugin(&fleet, "rules", WASI_USER);
    // The new Secret has the older type, and a pattern for the host.
    let logins = registry.docker_config("second-password")["auths"].to_string().replace("127.0.", "12*.*.");
    let older = json!({"metadata": {"name": "registry"}, "type": "kubernetes.io/dockercfg", "stringData": {".dockercfg": logins}});
    installation.home.delete("secrets", "registry").unwrap();
    installation.home.create("secrets", &older).unwrap();
    wait_for_plugin(&fleet, "rules", &next);
    assert!(!installation.operator.unwrap().log().contains("-password"));
}

#[test]
fn two_hundred_swaps_leave_memory_flat_and_the_fleet_untouched() {
    let mut installation = Installation::new();
    installation.configure(&json!({}));
    installation.start("cache");
    let fleet = Fleet::running(&installation.fleets, "shop", ordered());
    let (operator, writes) =
        (installation.operator.as_ref().unwrap(), child_writes(&installation.cluster, "fleets").len());
    let swap = |version: u32| {
        let component = guests::variant(WASI_USER, version);
        let stored = if version.is_multiple_of(2) { source::pack(&component).unwrap() } else { component.clone() };
        let plugin = installation.store(&format!("rules-{version}"), &stored, &component);
        installation.configure(&json!({"plugins": {"rules": plugin}, "bindings": [{"validation": ["rules"]}]}));
        assert_eq!(condition(&wait_for_plugin(&fleet, "rules", &component), "PolicyReady")["status"], "True");
    };
    // Measure the resident memory in KiB, and the number of mappings of compiled code.
    let measure = || {
        let status = operator.proc("status").unwrap();
        let resident: u64 =
            status.split("RssAnon:").nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap();
        (resident, operator.proc("maps").unwrap().lines().filter(|line| line.contains(" r-xp ")).count())
    };
    (0..20).for_each(swap);
    let early = measure();
    (20..200).for_each(swap);
    let late = measure();
    println!("after 20 swaps: {early:?}; after 200: {late:?}");
    // Each module that was kept would add a mapping, and all of them over 40 MiB.
    assert!(late.0 < early.0 + (10 << 10) && late.1 <= early.1 + 2, "{early:?} became {late:?}");
    assert_eq!(child_writes(&installation.cluster, "fleets").len(), writes);
    assert!(fleet.events().iter().all(|event| event.starts_with("Normal")), "{:?}", fleet.events());
}

#[test]
fn a_file_is_followed_and_status_says_when_a_plugin_has_no_effect() {
    let (cluster, folder) = (Cluster::from_pool().unwrap(), Folder::new());
    let file = folder.write("config.yaml", "{}");
    let _operator = start_operator(&cluster, &["--config", file.to_str().unwrap()]);
    let fleet = Fleet::running(&cluster.fleet_namespace("fleets").unwrap(), "shop", ordered());
    cluster.nodes.set_load("fleets", "shop-0", Load { resident_cells: 1000, ..Load::default() });

    folder.write("cells.wasm", CELLS_PER_MEMBER);
    let config = json!({"plugins": {"cells": {"file": "cells.wasm", "settings": {"perMember": 300}}}, "bindings": [{"capacity": "cells"}]});
    folder.write("config.yaml", config.to_string());
    let wait_for_state = |state: &str, words: &str| {
        fleet.status_where(words, |status| {
            policy(status, "cells")["state"] == state && text(&policy(status, "cells")["message"]).contains(words)
        })
    };
    let status = wait_for_state("Idle", "the fleet has no spec.capacity");
    assert_eq!(condition(&status, "PolicyReady")["reason"], "PluginWithoutEffect");
    assert_has(text(&condition(&status, "PolicyReady")["message"]), &["cells", "spec.capacity"]);
    fleet.edit(capacity::policy("Shadow"));
    wait_for_state("Idle", "capacity.mode is Shadow");
    fleet.edit(capacity::policy("Automatic"));
    wait_for_state("Active", "turn on --automatic-scale-in");
    assert_eq!(fleet.has_members(4)["capacity"]["reason"], "SizedToDemand");

    // A rebuild in place needs no edit to the configuration.
    let rebuilt = guests::variant(CELLS_PER_MEMBER, 1);
    folder.write("cells.wasm", &rebuilt);
    wait_for_plugin(&fleet, "cells", &rebuilt);
    cluster.nodes.set_load("fleets", "shop-0", Load::default());
    folder.write(
        "config.yaml",
        merged(config, json!({"bindings": [{"capacity": "cells", "automaticScaleIn": true}]})).to_string(),
    );
    assert!(policy(&fleet.has_members(3), "cells").get("message").is_none());
}
