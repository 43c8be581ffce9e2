//! Tests the rules for when a disk may be deleted, in the built-in and in the guard. `disk_rules.yaml` has a row for
//! each.

use celld_model::facts::volume_failure;
use serde_json::{Value, json};

use crate::support::{Folder, items, merged, yaml};

/// Runs every row as a case of this plugin. `adapt` returns the fields to add to the row's facts.
fn run(plugin: Value, adapt: impl Fn(&Value) -> Value) {
    let rows = yaml(include_str!("disk_rules.yaml"));
    let case =
        |row: &Value| merged(merged(row.clone(), json!({"asks": null, "builtin": null, "guard": null})), adapt(row));
    let cases: Vec<_> = items(&rows).iter().map(case).collect();
    let folder = Folder::new();
    folder.write("configurable.wasm", celld_testbed::guests::CONFIGURABLE);
    folder.write("cases.json", json!({"role": "healing", "plugin": plugin, "cases": cases}).to_string());
    folder.run("plugin test cases.json").ends(0, &[&format!("{} passed, 0 failed", cases.len())]);
}

#[test]
fn the_built_in_follows_each_rule() {
    run(json!({"builtin": "healing"}), |row| json!({"expect": row["builtin"]}));
}

#[test]
fn the_guard_holds_any_plugin_to_each_rule() {
    run(json!({"file": "configurable.wasm"}), |row| {
        let asks = row.get("asks").cloned().unwrap_or(json!({"replaceDisk": 2}));
        let expect =
            if row["guard"] == "allows" { json!({"reason": "AsTold"}) } else { json!({"error": row["guard"]}) };
        json!({"settings": merged(json!({"keepDiskAfterOwnerChange": null}), asks), "expect": expect})
    });
}

#[test]
fn only_a_pods_latest_event_can_blame_its_data_volume() {
    let attach = ("Warning", "FailedAttachVolume", r#"AttachVolume.Attach failed for volume "pvc-1" : not found"#);
    let mount = ("Warning", "FailedMount", r#"MountVolume.MountDevice failed for volume "pvc-1" : bad superblock"#);
    let secret =
        ("Warning", "FailedMount", r#"MountVolume.SetUp failed for volume "kafka" : secret "kafka" not found"#);
    let summary = ("Warning", "FailedMount", "Unable to attach or mount volumes: unmounted volumes=[data]: timed out");
    let attached = ("Normal", "SuccessfulAttachVolume", r#"AttachVolume.Attach succeeded for volume "pvc-1""#);
    let sandbox = ("Warning", "FailedCreatePodSandBox", "no IP addresses available");
    let unrelated = ("Normal", "Nominated", "Pod should schedule on a node");
    let cases = [
        (vec![], None),
        (vec![attach], Some(attach.2)),
        (vec![attached, mount, summary, unrelated], Some(mount.2)),
        (vec![secret], None),
        (vec![summary], None),
        (vec![attach, attached], None),
        (vec![attach, secret], None),
        (vec![mount, sandbox], None),
    ];
    for (history, expected) in cases {
        let event = |(version, (kind, reason, note)): (u32, &(&str, &str, &str))| {
            let event = json!({"metadata": {"resourceVersion": version.to_string()}, "type": kind, "reason": reason, "note": note});
            serde_json::from_value(event).unwrap()
        };
        // A list is in order of name, and not of time.
        let mut events: Vec<_> = (8..).zip(&history).map(event).collect();
        events.reverse();
        assert_eq!(volume_failure(&events, "pvc-1").as_deref(), expected, "{history:?}");
    }
}
