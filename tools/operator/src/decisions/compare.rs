//! Calls the plugins of a configuration with a recorded input, and compares their answer with the recorded one.

use std::sync::Arc;

use celld_catalog::{Catalog, Policy, config::Namespaces};
use celld_model::{
    PolicyError,
    difference::{self, Change},
};
use celld_policy::{
    call,
    record::{Exchange, Input, Record, Recorder},
};
use celld_sandbox::{Role, capacity, healing, render, validation};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// The result of replaying one record.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Replay {
    /// The plugins that were called in place of the recorded plugin.
    pub plugins: Vec<String>,
    /// True if the replay called the recorded component with the recorded settings.
    pub is_same_plugin: bool,
    /// The differences between the recorded and the replayed answer. The list is empty if the answers are identical.
    pub differences: Vec<Change>,
}

/// Replays one record, and blocks while the plugins run. Returns `None` if no plugin takes the place of the recorded
/// plugin, and an error if a plugin that is needed is not loaded.
pub fn replay(record: &Record, catalog: &Catalog, namespaces: &Namespaces) -> Result<Option<Replay>, PolicyError> {
    #[derive(Default, Deserialize)]
    struct Object {
        metadata: ObjectMeta,
    }
    let Object { mut metadata } = serde_json::from_str(record.exchange.object()).unwrap_or_default();
    let role = record.exchange.role();
    metadata.namespace = Some(record.namespace.clone());
    let policies = catalog.select(namespaces.subject(&metadata));
    let bound: Vec<_> = policies.by_role().filter(|(own, _)| *own == role).map(|(_, policy)| policy).collect();
    // If the pipeline has changed, the record of its last plugin is compared with the answer of the new pipeline.
    let is_replaced =
        record.pipeline.last() == Some(&record.plugin) && !bound.iter().map(|policy| &policy.name).eq(&record.pipeline);
    let is_substitute = |policy: &&Arc<Policy>| {
        policy.name == record.plugin
            || (is_replaced && (role != Role::Validation || !record.pipeline.contains(&policy.name)))
    };
    let mut plugins: Vec<_> = bound.into_iter().filter(is_substitute).collect();
    if !is_replaced {
        plugins.truncate(1);
    }
    if plugins.is_empty() && !is_replaced {
        return Ok(None);
    }
    let replayed = match call_plugins(record, &plugins, is_replaced) {
        Ok(exchange) => json!({"answer": exchange.answer(), "error": null}),
        Err(PolicyError::Failed(error)) => json!({"answer": null, "error": error.failure.to_string()}),
        Err(error) => return Err(error),
    };
    let is_same = |policy: &Policy| {
        policy.settings == record.exchange.settings()
            && policy.loaded.as_ref().is_ok_and(|it| it.digest.to_string() == record.digest)
    };
    Ok(Some(Replay {
        is_same_plugin: matches!(plugins[..], [policy] if is_same(policy)),
        plugins: plugins.iter().map(|policy| policy.name.clone()).collect(),
        differences: compare(role, json!({"answer": record.exchange.answer(), "error": record.error}), replayed),
    }))
}

fn call_plugins(record: &Record, plugins: &[&Arc<Policy>], is_replaced: bool) -> Result<Exchange, PolicyError> {
    let settings = |policy: &Policy| policy.settings.clone();
    Ok(match &record.exchange {
        Exchange::Render { input, .. } => {
            let first = if is_replaced { Vec::new() } else { input.objects.clone() };
            let stage = |objects, policy: &&Arc<Policy>| {
                call(
                    policy,
                    &render::Input { settings: settings(policy), objects, ..input.clone() },
                    &mut Recorder::disabled(),
                )
            };
            input.clone().with_answer(Some(plugins.iter().try_fold(first, stage)?))
        }
        Exchange::Validation { input, .. } => {
            let check = |policy: &&Arc<Policy>| {
                call(
                    policy,
                    &validation::Input { settings: settings(policy), ..input.clone() },
                    &mut Recorder::disabled(),
                )
            };
            input.clone().with_answer(Some(plugins.iter().map(check).collect::<Result<Vec<_>, _>>()?.concat()))
        }
        Exchange::Capacity { input, .. } => {
            // A plugin never receives the state of a plugin with another name.
            let state = if is_replaced { None } else { input.state.clone() };
            let decide = |policy: &&Arc<Policy>| {
                call(
                    policy,
                    &capacity::Input { settings: settings(policy), state, ..input.clone() },
                    &mut Recorder::disabled(),
                )
            };
            input.clone().with_answer(plugins.first().map(decide).transpose()?)
        }
        Exchange::Healing { input, .. } => {
            let decide = |policy: &&Arc<Policy>| {
                call(policy, &healing::Input { settings: settings(policy), ..input.clone() }, &mut Recorder::disabled())
            };
            input.clone().with_answer(plugins.first().map(decide).transpose()?)
        }
    })
}

fn compare(role: Role, mut recorded: Value, mut replayed: Value) -> Vec<Change> {
    if recorded == replayed {
        return Vec::new();
    }
    if role == Role::Render {
        key_by_kind_and_name(&mut recorded["answer"]);
        key_by_kind_and_name(&mut replayed["answer"]);
    }
    let change = |found: &difference::Difference<'_>| Change {
        field: found.field(""),
        before: found.before.cloned(),
        after: found.after.cloned(),
    };
    let changes: Vec<_> = difference::between(Some(&recorded), Some(&replayed)).iter().map(change).collect();
    let formatting_only =
        || Change { field: "answer".to_owned(), before: None, after: Some("the same objects, in other bytes".into()) };
    if changes.is_empty() { vec![formatting_only()] } else { changes }
}

/// Turns a list of JSON documents into a map from `kind/name` to the parsed object.
fn key_by_kind_and_name(answer: &mut Value) {
    let Value::Array(documents) = answer else { return };
    let keyed = |document: &Value| {
        let object = serde_json::from_str(document.as_str().unwrap_or_default()).unwrap_or_else(|_| document.clone());
        let [kind, name] =
            [&object["kind"], &object["metadata"]["name"]].map(|text: &Value| text.as_str().unwrap_or_default());
        (format!("{kind}/{name}"), object.clone())
    };
    *answer = documents.iter().map(keyed).collect();
}
