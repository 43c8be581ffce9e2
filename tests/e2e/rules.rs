//! Every CEL rule accepts one case and refuses another, and the API server and `validate` agree on each.

use std::collections::BTreeSet;

use celld_testbed::{Api, ApiError, Cluster};
use serde_json::{Value, json};

use crate::{
    preview,
    support::{self, Folder, items, merged, text, yaml},
};

/// The field, without list indexes, and the message of each rule that refused an object.
type Refusals = BTreeSet<(String, String)>;

struct Attempt {
    case: Value,
    is_valid: bool,
    old: Option<Value>,
    new: Value,
    server: Refusals,
}

#[test]
fn the_api_server_and_validate_agree_on_every_rule() {
    let cluster = Cluster::from_pool().unwrap();
    let api = cluster.api("default");
    let cases = yaml(&include_str!("rule_cases.yaml").replace("FULL", &"é".repeat(2048)));
    let mut attempts = Vec::new();
    for (kind, case) in ["fleets", "reservations", "previews"]
        .into_iter()
        .flat_map(|kind| items(&cases[kind]).iter().map(move |case| (kind, case)))
    {
        for verdict in ["accepted", "refused"] {
            let name = format!("case{}", attempts.len());
            let submit = match kind {
                "fleets" => try_fleet,
                "reservations" => try_reservation,
                _ => try_preview,
            };
            let (old, new, reply) = submit(&api, &name, case, &case[verdict]);
            attempts.push(Attempt {
                case: case.clone(),
                is_valid: verdict == "accepted",
                old,
                new,
                server: refusals(reply),
            });
        }
    }

    let folder = Folder::new();
    folder.write("new.json", attempts.iter().map(|attempt| attempt.new.clone()).collect::<Value>().to_string());
    folder.write("old.json", attempts.iter().filter_map(|attempt| attempt.old.clone()).collect::<Value>().to_string());
    let report = folder.run("validate -f new.json --old old.json -o json").json();
    let mut exercised = Refusals::new();
    for Attempt { case, is_valid, new, server, .. } in attempts {
        let errors = items(&report["findings"])
            .iter()
            .filter(|finding| finding["name"] == new["metadata"]["name"] && finding["severity"] == "error");
        // The plugins may find more in an object that is refused, and nothing in one that is accepted.
        let offline = errors.filter(|finding| is_valid || finding["plugin"].is_null());
        let offline: Refusals = offline
            .map(|finding| {
                (
                    without_indexes(text(&finding["field"])),
                    format!("{}; {}", text(&finding["message"]), text(&finding["remedy"])),
                )
            })
            .collect();
        assert_eq!(offline, server, "{case}");
        assert_eq!(server.is_empty(), is_valid, "{case}: {server:?}");
        exercised.extend(server);
    }

    let mut rules = Refusals::new();
    for (_, crd) in celld_api::crd::all() {
        collect_rules(&crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"], "", &mut rules);
    }
    assert_eq!(exercised, rules);
}

fn try_fleet(api: &Api, name: &str, case: &Value, change: &Value) -> (Option<Value>, Value, Result<Value, ApiError>) {
    let start = case.get("from").or(case.get("with")).cloned().unwrap_or(json!({}));
    let start = merged(support::fleet("default", name, json!({"storage": {"bucket": "own"}})), json!({"spec": start}));
    let patch = if change.is_string() { json!({"metadata": {"name": change}}) } else { json!({"spec": change}) };
    let new = merged(start.clone(), patch.clone());
    if case.get("from").is_none() {
        return (None, new.clone(), api.create("celldfleets", &new));
    }
    api.create("celldfleets", &start).unwrap();
    (Some(start), new, api.patch("celldfleets", name, &patch))
}

/// A case with no `from` is about the name of a policy.
fn try_preview(api: &Api, name: &str, case: &Value, change: &Value) -> (Option<Value>, Value, Result<Value, ApiError>) {
    let Some(from) = case.get("from") else {
        let new = merged(preview::policy(json!({})), json!({"metadata": {"name": change}}));
        return (None, new.clone(), api.create(preview::POLICIES, &new));
    };
    let (start, patch) = (preview::manifest(name, from.clone()), json!({"spec": change}));
    api.create(preview::PREVIEWS, &start).unwrap();
    (Some(start.clone()), merged(start, patch.clone()), api.patch(preview::PREVIEWS, name, &patch))
}

fn try_reservation(
    api: &Api,
    name: &str,
    case: &Value,
    change: &Value,
) -> (Option<Value>, Value, Result<Value, ApiError>) {
    let resource = "celldstoragereservations";
    let spec = json!({"bucket": "b", "fleetNamespace": "n", "fleetName": "f", "fleetUID": "u", "specHash": "h", "initialization": case["seed"]});
    let manifest = json!({"apiVersion": "celld.eric.dev/v1alpha1", "kind": "CelldStorageReservation", "metadata": {"name": name}, "spec": spec});
    let mut old = api.create(resource, &manifest).unwrap();
    for status in items(&case["after"]) {
        old = api.patch(resource, &format!("{name}/status"), &json!({"status": status})).unwrap();
    }
    let (target, patch) = if change.get("spec").is_some() {
        (name.to_owned(), change.clone())
    } else {
        (format!("{name}/status"), json!({"status": change}))
    };
    (Some(old.clone()), merged(old, patch.clone()), api.patch(resource, &target, &patch))
}

fn refusals(reply: Result<Value, ApiError>) -> Refusals {
    let status = match reply {
        Ok(_) => return Refusals::new(),
        Err(ApiError::Api(status)) if status.code == 422 => status,
        Err(other) => panic!("{other}"),
    };
    let causes = status.details.unwrap().causes.into_iter();
    // The server puts the value, or its type, before the rule's message.
    causes.map(|cause| (without_indexes(&cause.field), cause.message.rsplit(": ").next().unwrap().to_owned())).collect()
}

fn without_indexes(field: &str) -> String {
    field.split(['[', ']']).step_by(2).collect()
}

fn collect_rules(schema: &Value, at: &str, rules: &mut Refusals) {
    for rule in items(&schema["x-kubernetes-validations"]) {
        rules.insert((
            format!("{at}{}", text(&rule["fieldPath"])).trim_start_matches('.').to_owned(),
            text(&rule["message"]).to_owned(),
        ));
    }
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        collect_rules(field.get("items").unwrap_or(field), &format!("{at}.{name}"), rules);
    }
}
