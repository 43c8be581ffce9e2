//! Tests the chart's alerts and dashboard, through the real promtool.

use std::{fs, process::Command};

use celld_testbed::{installed, output, repository};
use serde_json::{Value, json};

use crate::support::{Folder, assert_has, items, rendered, text, yaml};

fn promtool(folder: &Folder, line: &str) {
    output(
        Command::new(installed("debian/usr/bin/promtool").unwrap()).current_dir(folder.path()).args(line.split(' ')),
        "",
    )
    .unwrap();
}

fn monitoring(kind: &str, key: &str) -> Value {
    let on = json!({"enabled": true});
    let objects = rendered(
        json!({"metrics": {"enabled": true, "prometheusRule": {"enabled": true, "runbookUrl": "https://wiki.example.com/celld"}, "dashboard": on}}),
    );
    objects
        .into_iter()
        .find(|object| object["kind"] == kind && text(&object["metadata"]["name"]).ends_with(key))
        .unwrap()
}

#[test]
fn each_alert_fires_for_its_cause_alone_and_links_to_its_runbook() {
    let (folder, rules, cases) =
        (Folder::new(), monitoring("PrometheusRule", "")["spec"].take(), yaml(include_str!("alert_cases.yaml")));
    let runbook = fs::read_to_string(repository().join("docs/runbook.md")).unwrap();
    for rule in items(&rules["groups"]).iter().flat_map(|group| items(&group["rules"])) {
        let name = text(&rule["alert"]);
        assert_eq!(
            rule["annotations"]["runbook_url"],
            format!("https://wiki.example.com/celld#{}", name.to_lowercase())
        );
        assert_has(&runbook, &[&format!("\n## {name}\n")]);
        assert!(items(&cases["cases"]).iter().any(|case| case["fires"] == name), "{name} has no case");
    }
    let test = |case: &Value| {
        let series = crate::support::merged(cases["well"].clone(), case["series"].clone());
        let series = series.as_object().unwrap().iter().map(|(name, value)| {
            let labels = if name.starts_with("fleet_") { r#"{namespace="fleets",fleet="shop"}"# } else { "" };
            json!({"series": format!("celld_{name}{labels}"), "values": value.as_str().map_or_else(|| format!("{value}+0x30"), str::to_owned)})
        });
        let firing: Vec<_> = case["fires"]
            .as_str()
            .map(|name| json!({"labels": format!("{{alertname=\"{name}\"}}"), "value": 1}))
            .into_iter()
            .collect();
        let check = json!({"expr": r#"count by (alertname) (ALERTS{alertstate="firing"})"#, "eval_time": case.get("at").unwrap_or(&json!("25m")), "exp_samples": firing});
        json!({"interval": "1m", "input_series": series.collect::<Vec<_>>(), "promql_expr_test": [check]})
    };
    folder.write("rules.json", rules.to_string());
    folder.write(
        "tests.json",
        json!({"rule_files": ["rules.json"], "tests": items(&cases["cases"]).iter().map(test).collect::<Vec<_>>()})
            .to_string(),
    );
    promtool(&folder, "test rules tests.json");
}

#[test]
fn every_query_of_the_dashboard_is_sound() {
    let dashboard: Value =
        serde_json::from_str(text(&monitoring("ConfigMap", "dashboard")["data"]["celld-operator.json"])).unwrap();
    let targets = items(&dashboard["panels"]).iter().flat_map(|panel| items(&panel["targets"]));
    let rule = |(index, target): (usize, &Value)| json!({"record": format!("panel{index}"), "expr": text(&target["expr"]).replace("$__rate_interval", "5m")});
    let (folder, rules) = (Folder::new(), targets.enumerate().map(rule).collect::<Vec<_>>());
    assert!(rules.len() > 15);
    folder.write("rules.json", json!({"groups": [{"name": "panels", "rules": rules}]}).to_string());
    promtool(&folder, "check rules rules.json");
}
