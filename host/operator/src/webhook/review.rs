//! One admission review: from the API server's request to the validation plugins, and back.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use axum::{Json, extract::State};
use celld_api::CelldFleet;
use celld_decide::{Finding, PolicyError, Request};
use celld_sandbox::validation::{Operation, User};
use jiff::Timestamp;
use k8s_openapi::{
    api::authentication::v1::UserInfo,
    apimachinery::pkg::apis::meta::v1::{Status, StatusCause, StatusDetails},
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json, value::RawValue};
use tokio::sync::watch;

use crate::Operator;

/// Within the ten seconds that the API server waits, so that the person gets a reason.
const TIME: Duration = Duration::from_secs(9);
/// The API server cuts a longer list of warnings short anyway.
const MAX_WARNINGS: usize = 16;

#[derive(Deserialize)]
pub struct Review {
    request: Asked,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Asked {
    uid: String,
    #[serde(default)]
    name: String,
    operation: String,
    #[serde(default)]
    user_info: UserInfo,
    object: Option<Box<RawValue>>,
    old_object: Option<Box<RawValue>>,
}

#[derive(Serialize)]
struct Answer {
    uid: String,
    allowed: bool,
    warnings: Vec<String>,
    status: Option<Status>,
}

pub async fn answer(
    State(mut started): State<watch::Receiver<Option<Arc<Operator>>>>,
    Json(Review { request }): Json<Review>,
) -> Json<Value> {
    let judge = async {
        let operator = started.wait_for(Option::is_some).await.ok()?.clone()?;
        let findings = findings(&operator, &request).await;
        let result = if findings.iter().any(|finding| finding.is_error) { "refused" } else { "allowed" };
        *operator.metrics.process.lock().reviews.entry(result).or_default() += 1;
        Some(findings)
    };
    let late = || vec![failure("celld.plugin.timeout", "", "the validation plugins did not answer in time".to_owned())];
    let findings = tokio::time::timeout(TIME, judge).await.ok().flatten().unwrap_or_else(late);
    Json(
        json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": Answer::new(request, &findings)}),
    )
}

async fn findings(operator: &Operator, asked: &Asked) -> Vec<Finding> {
    let read =
        |raw: &Option<Box<RawValue>>| raw.as_ref().map(|raw| serde_json::from_str::<CelldFleet>(raw.get())).transpose();
    // A stored version that cannot be read must not stand in the way of its correction.
    let (new, old) = (read(&asked.object), read(&asked.old_object).unwrap_or_default());
    let (operation, mut fleet, mut old) = match (asked.operation.as_str(), new, old) {
        (_, Err(error), _) => {
            return vec![failure("celld.fleet.unreadable", "", format!("the fleet cannot be read: {error}"))];
        }
        ("DELETE", _, Some(stored)) => (Operation::Delete, stored, None),
        ("CREATE", Ok(Some(new)), _) => (Operation::Create, new, None),
        (_, Ok(Some(new)), old) => (Operation::Update, new, old),
        _ => return Vec::new(),
    };
    old.iter_mut().chain([&mut fleet]).for_each(|fleet| fleet.metadata.managed_fields = None);
    let related = operator.caches.bearing_on(&fleet);
    let user = User {
        name: asked.user_info.username.clone().unwrap_or_default(),
        groups: asked.user_info.groups.clone().unwrap_or_default(),
    };
    let request = Request {
        user: Some(user),
        ..Request::for_fleet(Timestamp::now(), operation, &fleet, old.as_ref(), related.iter().map(|other| &**other))
    };
    let policies = operator.in_force.borrow().catalog.select(fleet.namespace(), fleet.metadata.labels.as_ref());
    match operator.lanes.validate(policies.validation, move |plugins| celld_decide::validate(plugins, &request)).await {
        Ok((findings, errors)) => {
            let failed = |error: &PolicyError| failure("celld.plugin.failed", error.plugin(), error.to_string());
            findings.into_iter().chain(errors.iter().map(failed)).collect()
        }
        Err(error) => vec![failure("celld.plugin.failed", "", format!("the check was cut short: {error}"))],
    }
}

fn failure(key: &str, plugin: &str, message: String) -> Finding {
    let params = Some(plugin).filter(|name| !name.is_empty()).map(|name| ("plugin".to_owned(), name.to_owned()));
    let (plugin, field, remedy) = (celld_catalog::BUILTIN.to_owned(), "spec".to_owned(), String::new());
    Finding {
        plugin,
        is_error: true,
        field,
        key: key.to_owned(),
        params: params.into_iter().collect(),
        message,
        remedy,
    }
}

impl Answer {
    fn new(asked: Asked, findings: &[Finding]) -> Self {
        let (errors, warnings): (Vec<_>, Vec<_>) = findings.iter().partition(|finding| finding.is_error);
        let cause = |finding: &&Finding| StatusCause {
            reason: Some("FieldValueInvalid".to_owned()),
            field: Some(finding.field.clone()),
            message: Some(format!(
                "{} {}",
                finding.key,
                json!(finding.params.iter().cloned().collect::<BTreeMap<_, _>>())
            )),
        };
        let status = (!errors.is_empty()).then(|| Status {
            code: Some(422),
            reason: Some("Invalid".to_owned()),
            message: Some(errors.iter().map(ToString::to_string).collect::<Vec<_>>().join(". ")),
            details: Some(StatusDetails {
                group: Some(celld_api::GROUP.to_owned()),
                kind: Some("CelldFleet".to_owned()),
                name: Some(asked.name),
                causes: Some(errors.iter().map(cause).collect()),
                ..Default::default()
            }),
            ..Default::default()
        });
        // For such a refusal kubectl prints the causes and not the message, so the sentences go as warnings too.
        let sentences =
            errors.iter().map(|error| format!("refused: {error}")).chain(warnings.iter().map(ToString::to_string));
        Self { uid: asked.uid, allowed: status.is_none(), warnings: sentences.take(MAX_WARNINGS).collect(), status }
    }
}
