//! Tests `celld-operator plan` over files. `tests/e2e/rollout.rs` compares a plan with what a cluster then does.

use serde_json::{Value, json};

use crate::support::{Folder, Run, fleet, items, merged, text};

fn plan(settings: Value, bindings: Value, flags: &str) -> Run {
    let folder = Folder::new();
    let plugins: Value = settings
        .as_object()
        .unwrap()
        .iter()
        .map(|(name, settings)| (name.clone(), json!({"file": "configurable.wasm", "settings": settings})))
        .collect();
    folder.configure(&json!({"plugins": plugins, "bindings": bindings, "rollout": {"waves": [{"name": "first", "match": {"namespaces": ["web"]}}]}}));
    folder.write("old.yaml", "{}");
    let sized = merged(
        fleet("web", "shop", json!({"capacity": {"mode": "ScaleOut"}})),
        json!({"metadata": {"labels": {"team": "web"}}}),
    );
    folder.write(
        "fleets.json",
        json!({"apiVersion": "v1", "kind": "List", "items": [fleet("batch", "jobs", json!({})), sized]}).to_string(),
    );
    folder.run(&format!("plan --config config.yaml --old-config old.yaml -f fleets.json {flags}"))
}

#[test]
fn it_shows_each_fleets_diff_and_which_restart() {
    let settings = json!({"class": {"priorityClass": "high"}, "label": {"set": [["Service", "/metadata/labels/a", "b\u{1b}[2J"]]}});
    let bindings = json!([{"match": {"namespaces": ["web"]}, "render": ["builtin", "class"], "capacity": "class"}, {"render": ["builtin", "label"]}]);
    let report = plan(settings.clone(), bindings.clone(), "-o json").ends(0, &[]).json();
    assert_eq!(
        (&report["ok"], &report["restarts"], &report["unused"]),
        (&json!(true), &json!(["web/shop"]), &json!([]))
    );
    let [shop, jobs] = items(&report["fleets"]) else { panic!("{report}") };
    assert_eq!(
        shop["diff"],
        json!([{"field": "workload.spec.template.spec.priorityClassName", "before": null, "after": "high"}])
    );
    assert_eq!(
        (&jobs["wave"], &jobs["changesObjects"], &jobs["restarts"]),
        (&json!("remaining"), &json!(true), &json!(false))
    );
    let words = [
        "web/shop (wave first) restarts\n  workload.spec.template.spec.priorityClassName\n    + \"high\"\n  capacity: builtin -> class",
        "batch/jobs (wave remaining) changes with no restart",
        "Fleets: 2. Would restart: 1.",
    ];
    assert!(!plan(settings, bindings, "--deny-restarts").ends(1, &words).out.contains('\u{1b}'));
}

#[test]
fn a_new_fault_a_refusal_and_a_plugin_that_does_not_load_each_fail_it() {
    for (settings, binding, words) in [
        (
            json!({"requireLabel": "team"}),
            json!({"validation": ["new"]}),
            "batch/jobs (wave remaining) fails validation\n  error: metadata.labels",
        ),
        (
            json!({"priorityClass": "system-node-critical"}),
            json!({"render": ["builtin", "new"]}),
            "is refused by the guard",
        ),
        (json!({"panic": "no luck"}), json!({"render": ["builtin", "new"]}), "has a plugin that fails"),
        (json!({"spinn": 1}), json!({"healing": "new"}), "error: plugin new is not loaded"),
    ] {
        plan(json!({"new": settings}), json!([binding]), "").ends(1, &[words, "Would restart: 0."]);
    }
    let folder = Folder::new();
    folder.write("config.yaml", "{}");
    folder.run("plan --config config.yaml").ends(2, &["cannot find a cluster", "give both -f and --old-config"]);
}

#[test]
fn it_names_the_bindings_that_do_nothing() {
    let bindings = json!([
        {"match": {"labels": {"team": "wbe"}}, "capacity": "plain"},
        {"match": {"namespaces": ["batch"]}, "capacity": "plain", "automaticScaleIn": true},
        {"render": ["builtin", "plain"], "capacity": "plain"},
        {"match": {"namespaces": ["web"]}, "capacity": "builtin"},
    ]);
    let report = plan(json!({"plain": {}}), bindings, "-o json").ends(0, &[]).json();
    let unused: Vec<_> = items(&report["unused"])
        .iter()
        .map(|unused| format!("{}: {}", text(&unused["field"]), text(&unused["message"])))
        .collect();
    let expected = [
        "bindings[0]: it matches no fleet",
        "bindings[1].capacity: it has no effect on any of its fleets; for jobs, it is not called, because the fleet has no spec.capacity",
        "bindings[1].automaticScaleIn: none of its fleets has capacity.mode Automatic",
        "bindings[2].render: it has no effect on any of its fleets; for jobs, it renders what the built-in does",
        "bindings[3].capacity: an earlier binding has this key",
    ];
    assert!(
        unused.len() == expected.len() && unused.iter().zip(expected).all(|(found, start)| found.starts_with(start)),
        "{unused:#?}"
    );
}

#[test]
fn a_list_is_shown_entry_by_entry() {
    let rule = json!({"to": [{"ipBlock": {"cidr": "192.0.2.0/24"}}]});
    let folder = Folder::new();
    let plugin = json!({"file": "configurable.wasm", "allow": ["networkPolicy"], "settings": {"set": [["NetworkPolicy", "/spec/egress/-", rule]]}});
    folder.configure(&json!({"plugins": {"egress": plugin}, "bindings": [{"render": ["builtin", "egress"]}]}));
    folder.write("old.yaml", "{}");
    let line = "plan --config config.yaml --old-config old.yaml -f - -o json";
    let report = folder.pipe(line, &fleet("web", "shop", json!({})).to_string()).ends(0, &[]).json();
    let [change] = items(&report["fleets"][0]["diff"]) else { panic!("{report}") };
    assert_eq!((&change["before"], &change["after"]), (&Value::Null, &rule));
    assert!(text(&change["field"]).starts_with("networkPolicy.spec.egress["), "{change}");
}

#[test]
fn the_summary_counts_a_problem_exactly_when_the_exit_code_is_not_zero() {
    let restarts = (json!({"new": {"priorityClass": "high"}}), json!([{"render": ["builtin", "new"]}]));
    let does_not_load = (json!({"new": {"spinn": 1}}), json!([{"match": {"namespaces": ["none"]}, "healing": "new"}]));
    for ((settings, bindings), flags, code, words) in [
        (restarts.clone(), "", 0, "With problems: 0."),
        (restarts, "--deny-restarts", 1, "The plan fails (restarts that --deny-restarts forbids: 2)"),
        (does_not_load, "", 1, "The plan fails (plugins that do not load: 1)"),
    ] {
        let run = plan(settings, bindings, flags).ends(code, &[words]);
        assert_eq!(run.out.contains("With problems: 0."), code == 0, "{run:?}");
    }
}

#[test]
fn a_value_with_no_effect_is_only_a_warning_if_the_old_configuration_has_it_too() {
    let folder = Folder::new();
    folder.write("fleet.json", fleet("web", "shop", json!({})).to_string());
    folder.write("old.yaml", "bindings: [{match: {namespaces: [Web]}, capacity: builtin}]");
    let plan = |namespaces: &str| {
        folder.write("new.yaml", format!("bindings: [{{match: {{namespaces: {namespaces}}}, capacity: builtin}}]"));
        folder.run("plan --config new.yaml --old-config old.yaml -f fleet.json")
    };
    plan("[web, Web]").ends(0, &["warning: bindings[0].match.namespaces[1]: no namespace can be called"]);
    plan("[Web, Batch]").ends(2, &["no namespace can be called \"Batch\""]);
}
