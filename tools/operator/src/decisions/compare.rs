//! Puts a recorded input to the plugins of a configuration, and compares the answers.

use std::sync::Arc;

use celld_catalog::{Catalog, Policy};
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

/// How one record went.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Replay {
    /// The plugins that were called in the recorded one's place.
    pub plugins: Vec<String>,
    /// Whether that is the recorded component with the recorded settings.
    pub is_same_plugin: bool,
    /// How their answer differs. With none, it is the same to the bit.
    pub differences: Vec<Change>,
}

/// None if no plugin takes the recorded one's place. An error means that one is not loaded. This blocks.
pub fn replay(record: &Record, catalog: &Catalog) -> Result<Option<Replay>, PolicyError> {
    #[derive(Default, Deserialize)]
    struct Object {
        metadata: ObjectMeta,
    }
    let Object { metadata } = serde_json::from_str(record.exchange.object()).unwrap_or_default();
    let (role, policies) = (record.exchange.role(), catalog.select(&record.namespace, metadata.labels.as_ref()));
    let bound: Vec<_> = policies.by_role().filter(|(own, _)| *own == role).map(|(_, policy)| policy).collect();
    // The last of a pipeline answers for whatever another pipeline has in its place.
    let is_replaced =
        record.pipeline.last() == Some(&record.plugin) && !bound.iter().map(|policy| &policy.name).eq(&record.pipeline);
    let stands_in = |policy: &&Arc<Policy>| {
        policy.name == record.plugin
            || is_replaced && (role != Role::Validation || !record.pipeline.contains(&policy.name))
    };
    let mut plugins: Vec<_> = bound.into_iter().filter(stands_in).collect();
    if !is_replaced {
        plugins.truncate(1);
    }
    if plugins.is_empty() && !is_replaced {
        return Ok(None);
    }
    let replayed = match ask(record, &plugins, is_replaced) {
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

fn ask(record: &Record, plugins: &[&Arc<Policy>], is_replaced: bool) -> Result<Exchange, PolicyError> {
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
            input.clone().with(Some(plugins.iter().try_fold(first, stage)?))
        }
        Exchange::Validation { input, .. } => {
            let check = |policy: &&Arc<Policy>| {
                call(
                    policy,
                    &validation::Input { settings: settings(policy), ..input.clone() },
                    &mut Recorder::disabled(),
                )
            };
            input.clone().with(Some(plugins.iter().map(check).collect::<Result<Vec<_>, _>>()?.concat()))
        }
        Exchange::Capacity { input, .. } => {
            // State never reaches a plugin of another name.
            let state = input.state.clone().filter(|_| !is_replaced);
            let decide = |policy: &&Arc<Policy>| {
                call(
                    policy,
                    &capacity::Input { settings: settings(policy), state, ..input.clone() },
                    &mut Recorder::disabled(),
                )
            };
            input.clone().with(plugins.first().map(decide).transpose()?)
        }
        Exchange::Healing { input, .. } => {
            let decide = |policy: &&Arc<Policy>| {
                call(policy, &healing::Input { settings: settings(policy), ..input.clone() }, &mut Recorder::disabled())
            };
            input.clone().with(plugins.first().map(decide).transpose()?)
        }
    })
}

fn compare(role: Role, mut recorded: Value, mut replayed: Value) -> Vec<Change> {
    if recorded == replayed {
        return Vec::new();
    }
    if role == Role::Render {
        by_title(&mut recorded["answer"]);
        by_title(&mut replayed["answer"]);
    }
    let change = |found: &difference::Difference<'_>| Change {
        field: found.field(""),
        before: found.before.cloned(),
        after: found.after.cloned(),
    };
    let changes: Vec<_> = difference::between(Some(&recorded), Some(&replayed)).iter().map(change).collect();
    let respelled =
        || Change { field: "answer".to_owned(), before: None, after: Some("the same objects, in other bytes".into()) };
    if changes.is_empty() { vec![respelled()] } else { changes }
}

/// Turns a list of documents into their objects, each under its kind and name.
fn by_title(answer: &mut Value) {
    let Value::Array(documents) = answer else { return };
    let titled = |document: &Value| {
        let object = serde_json::from_str(document.as_str().unwrap_or_default()).unwrap_or_else(|_| document.clone());
        let [kind, name] =
            [&object["kind"], &object["metadata"]["name"]].map(|text: &Value| text.as_str().unwrap_or_default());
        (format!("{kind}/{name}"), object.clone())
    };
    *answer = documents.iter().map(titled).collect();
}
