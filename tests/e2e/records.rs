//! Records of real decisions are explained, exported, replayed and turned into cases.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use anyhow::ensure;
use celld_testbed::{Cluster, chart};
use serde_json::{Value, json};

use crate::{
    capacity,
    clusters::eventually,
    fleet::{CLAIMS, Fleet},
    healing::wait_for_new_disk,
    support::{Folder, PROGRAM, assert_has, items, merged, persistent, text},
};

fn configuration(target: u32) -> Value {
    let plugin = |settings: Value| json!({"file": "configurable.wasm", "settings": settings});
    json!({
        "plugins": {
            "sizer": plugin(json!({"target": target, "logLines": 1})),
            "host-network": plugin(json!({"set": [["StatefulSet", "/spec/template/spec/hostNetwork", true]]})),
            "broken": plugin(json!({"panic": "no luck"})),
        },
        "bindings": [
            {"capacity": "sizer"},
            {"match": {"labels": {"plugin": "bad"}}, "render": ["builtin", "host-network"], "healing": "broken"},
        ],
    })
}

#[test]
fn decisions_are_explained_only_to_authorized_users_and_replay_exactly() {
    let (cluster, folder) = (Cluster::from_pool().unwrap(), Folder::new());
    let api = cluster.fleet_namespace("fleets").unwrap();
    let (config, file) = (folder.configure(&configuration(9)), folder.path().join("kept.jsonl"));
    let flags = format!(
        "--network-policy-enforced --config={} --records-file={} --records-file-size=40Ki --log-level=error",
        config.display(),
        file.display()
    );
    // At this log level the operator does not say when it has started.
    let operator =
        cluster.start_replica(chart::NAME, Path::new(PROGRAM), &flags.split(' ').collect::<Vec<_>>(), "").unwrap();
    let spec = json!({"env": [{"name": "CELLD_KEY", "value": "hush"}], "capacity": {"maxReplicas": 4}});
    let fleet = Fleet::create(&api, "shop", merged(merged(persistent(), capacity::policy("ScaleOut")), spec));
    fleet.has_members(4);
    let disks = fleet.uids(CLAIMS);
    cluster.nodes.lose_disk("fleets", "data-shop-1");
    wait_for_new_disk(&fleet, &disks, 1);
    fleet.use_plugin(Some("bad"));
    fleet.wait_for_reason("PolicyBlocked");

    let run =
        |kubeconfig: &Path, line: &str| folder.run_with(&[("KUBECONFIG", kubeconfig.to_str().unwrap())], line, "");
    let admin = cluster.kubeconfig();
    run(&cluster.kubeconfig_of("fleets", "celld").unwrap(), "explain shop -n fleets")
        .ends(2, &["forbidden", "create and get celldexplanations"]);
    run(&admin, "explain nobody -n fleets").ends(2, &["there is no fleet or preview nobody"]);
    eventually("the reconcile's records", || {
        ensure!(run(&admin, "explain shop -n fleets").out.contains("plugin broken failed"));
        Ok(())
    });
    let explained = run(&admin, "explain shop -n fleets --export records.jsonl --last 50").ends(
        0,
        &[
            "What the fleet is waiting for\n  PolicyBlocked",
            "The capacity plugin `sizer` wanted 9 members, with 3 running (AsTold: The settings say so). The guard limited the answer",
            "Plugin log: info: line 0",
            "Action: scale the StatefulSet shop to 4.",
            "asked to replace the disk of member 1",
            "delete the claim data-shop-1, the last step of its replacement",
            "The guard refused the answer under the rule peer-port",
            "no luck",
        ],
    );
    assert!(
        !explained.out.contains(['\x1b'])
            && !explained.out.contains("hush")
            && api.list("celldexplanations").unwrap().is_empty()
    );
    run(&admin, "explain shop -n fleets --export records.jsonl").ends(2, &["name another"]);
    cluster.kubectl(&["annotate", "celldfleet/shop", "-n=fleets", "celld.eric.dev/hold-disks=true"], "").unwrap();
    run(&admin, "explain shop -n fleets").ends(0, &["hold-disks keeps the operator from deleting any disk"]);

    let saved = fs::read_to_string(folder.path().join("records.jsonl")).unwrap();
    let records: Vec<Value> = saved.lines().map(|line| line.parse().unwrap()).collect();
    folder
        .run("replay records.jsonl --config config.yaml")
        .ends(0, &[&format!("{} identical, 0 different, 0 skipped", records.len())]);
    folder.write("other.yaml", configuration(2).to_string());
    folder.run("replay records.jsonl --config other.yaml").ends(1, &["answer.verdict.Target\n    - 9\n    + 2"]);
    let report = folder.run("replay records.jsonl -o json").ends(1, &[]).json();
    assert!(
        items(&report["different"])
            .iter()
            .all(|row| row["recorded"] != "builtin" && row["plugins"] == json!(["builtin"]))
    );

    for (role, plugin) in
        [("capacity", "sizer"), ("healing", "broken"), ("render", "host-network"), ("healing", "builtin")]
    {
        let line = records.iter().rposition(|it| it["role"] == role && it["plugin"] == plugin).unwrap() + 1;
        folder.write("case.yaml", folder.run(&format!("replay records.jsonl --case {line}")).ends(0, &[]).out);
        let component = if plugin == "builtin" { "" } else { "--plugin configurable.wasm" };
        folder.run(&format!("plugin test case.yaml {component}")).ends(0, &["1 passed"]);
    }

    // Whatever the level, the log has the replacement, and no env value.
    let log = operator.log();
    assert_has(&log, &["about to begin to replace the disk of shop-1", "about to delete the claim data-shop-1"]);
    assert!(!log.contains("hush") && saved.contains("hush"));
    folder.pipe("replay - --config config.yaml", &log).ends(0, &["0 different"]);
    eventually("the rotation", || {
        let [current, last] = [file.clone(), file.with_added_extension("1")].map(fs::metadata);
        ensure!([current?, last?].iter().all(|it| it.len() <= 40 << 10 && it.permissions().mode() & 0o777 == 0o600));
        Ok(())
    });
    folder.run("replay kept.jsonl.1 --config config.yaml").ends(0, &["0 different"]);
    // An answer that stays the same is recorded once.
    assert_eq!(records.iter().filter(|it| text(&it["role"]) == "validation").count(), 1);
}
