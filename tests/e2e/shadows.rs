//! Shadow plugins are called with live inputs, and their answers are never applied.

use anyhow::ensure;
use celld_testbed::guests;
use serde_json::{Value, json};

use crate::{
    capacity,
    clusters::{child_writes, eventually},
    fleet::{Fleet, condition},
    installation::Installation,
    support::{items, merged, persistent, text},
};

#[track_caller]
fn shadow(fleet: &Fleet, role: &str, state: &str, words: &str) -> Value {
    let is_expected =
        |shadow: &Value| shadow["role"] == role && shadow["state"] == state && text(&shadow["message"]).contains(words);
    fleet.status_where(&format!("{role} {state} {words}"), |status| items(&status["shadows"]).iter().any(is_expected))
}

#[test]
fn candidates_of_every_role_are_compared_and_neither_change_nor_delay_anything() {
    let mut installation = Installation::new();
    let source = installation.store("configurable", guests::CONFIGURABLE, guests::CONFIGURABLE);
    let config = |plugin: Value| {
        let candidates =
            json!({"render": ["builtin", "new"], "capacity": "new", "healing": "new", "validation": ["new"]});
        json!({"plugins": {"new": merged(source.clone(), plugin)}, "bindings": [{"shadow": candidates}]})
    };
    installation.configure(&config(json!({})));
    installation.start("cache");
    let fleet = Fleet::running(&installation.fleets, "shop", merged(persistent(), capacity::policy("ScaleOut")));
    for role in ["render", "capacity", "healing", "validation"] {
        shadow(&fleet, role, "Agrees", "");
    }
    let writes = child_writes(&installation.cluster, "fleets").len();

    installation.configure(&config(
        json!({"settings": {"priorityClass": "batch", "target": 7, "requireLabel": "team", "replaceDisk": 1}}),
    ));
    shadow(&fleet, "render", "Disagrees", "workload.spec.template.spec.priorityClassName");
    shadow(&fleet, "validation", "Disagrees", "the label team is missing");
    shadow(&fleet, "healing", "Failed", "the guard refused plugin new");
    let status = shadow(&fleet, "capacity", "Disagrees", "It wants 7 members (AsTold); the active plugin wants 3");
    assert_eq!(
        (&condition(&status, "PolicyReady")["status"], &status["rollout"]["state"]),
        (&json!("True"), &json!("Current"))
    );
    assert_eq!(child_writes(&installation.cluster, "fleets").len(), writes);
    let reservation = fleet.api.get("celldstoragereservations", text(&status["reservation"])).unwrap().unwrap();
    assert!(!reservation.to_string().contains("test/1"), "the candidate's state was stored");
    let labels = r#"{namespace="fleets",fleet="shop",role="capacity",plugin="new"}"#;
    assert_eq!(installation.gauge(&format!("celld_fleet_shadow_disagreeing{labels}")), 1);
    assert!(installation.gauge(&format!("celld_fleet_shadow_disagreements_total{labels}")) >= 1);

    // A shadow plugin that does not load does not get the configuration rejected.
    installation.configure(&config(json!({"configMap": {"name": "absent"}})));
    shadow(&fleet, "render", "Failed", "celld-system/absent does not exist");
    assert_eq!(installation.gauge("celld_operator_configuration_rejected"), 0);

    // This plugin's first call would outlast this test.
    installation.configure(&config(json!({"settings": {"spin": -1}, "limits": {"fuel": i64::MAX, "timeout": "1h"}})));
    eventually("a call of the candidate", || {
        ensure!(installation.operator.as_ref().unwrap().threads()?.contains(&"shadow".to_owned()));
        Ok(())
    });
    fleet.scale(4);
    fleet.has_members(4);
    shadow(&fleet, "render", "Failed", "does not exist");
    installation.configure(&json!({}));
    fleet.status_where("no candidates", |status| status.get("shadows").is_none());
}
