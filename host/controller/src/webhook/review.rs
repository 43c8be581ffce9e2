//! One admission review: from the API server's request to the validation plugins, and back.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use axum::{Json, extract::State};
use celld_model::PolicyError;
use celld_policy::{Finding, record};
use k8s_openapi::{
    ByteString,
    apimachinery::pkg::apis::meta::v1::{Status, StatusCause, StatusDetails},
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::{
    admission::{AdmissionRequest, Validation},
    context::Context,
    extension::Extension,
};

/// What a review needs. It exists once the first configuration is loaded and the fleets are listed.
#[derive(Clone)]
pub struct Ready {
    pub context: Arc<Context>,
    pub extension: Arc<dyn Extension>,
}

type Started = watch::Receiver<Option<Ready>>;

/// Within the ten seconds that the API server waits, so that the person gets a reason.
const TIME: Duration = Duration::from_secs(9);
/// The API server cuts a longer list of warnings short anyway.
const MAX_WARNINGS: usize = 16;

#[derive(Deserialize)]
pub struct Review {
    request: AdmissionRequest,
}

#[derive(Serialize)]
struct Answer {
    uid: String,
    allowed: bool,
    warnings: Vec<String>,
    status: Option<Status>,
}

pub async fn validate(State(mut started): State<Started>, Json(Review { request }): Json<Review>) -> Json<Value> {
    let judge = async {
        let ready = started.wait_for(Option::is_some).await.ok()?.clone()?;
        let findings = findings(&ready, &request).await;
        let result = if findings.iter().any(|finding| finding.is_error) { "refused" } else { "allowed" };
        *ready.context.metrics.process.lock().reviews.entry(result).or_default() += 1;
        Some(findings)
    };
    let late = || vec![failure("celld.plugin.timeout", "", "the validation plugins did not answer in time".to_owned())];
    let findings = tokio::time::timeout(TIME, judge).await.ok().flatten().unwrap_or_else(late);
    reply(&Answer::new(request, &findings))
}

/// Gives a preview its owner and its lifetime. One that cannot be read is left for validation to refuse.
pub async fn mutate(State(mut started): State<Started>, Json(Review { request }): Json<Review>) -> Json<Value> {
    let ready = started.wait_for(Option::is_some).await.ok().and_then(|ready| ready.clone());
    let defaults = match ready {
        Some(ready) => ready.extension.spec_defaults(&request).await,
        None => Vec::new(),
    };
    let add = |(field, value)| json!({"op": "add", "path": format!("/spec/{field}"), "value": value});
    let patch: Value = defaults.into_iter().map(add).collect();
    reply(
        &json!({"uid": request.uid, "allowed": true, "patchType": "JSONPatch", "patch": ByteString(patch.to_string().into())}),
    )
}

/// The API server asks this only of an update that removes a fleet's finalizer `orphan` before the operator's own. That
/// finalizer is the only sign of an orphaning delete, so it must stay until the operator has acted on it.
pub async fn keep_orphan_finalizer(Json(Review { request }): Json<Review>) -> Json<Value> {
    let message =
        "the operator has not yet seen this orphaning delete; try again when it has removed its own finalizer";
    reply(&json!({"uid": request.uid, "allowed": false, "status": {"code": 403, "message": message}}))
}

fn reply(response: &impl Serialize) -> Json<Value> {
    Json(json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}))
}

async fn findings(Ready { context, extension }: &Ready, admission: &AdmissionRequest) -> Vec<Finding> {
    let validation = if admission.kind.kind == "CelldFleet" {
        admission.fleet_validation(context)
    } else {
        extension.validation(admission).await
    };
    let Validation { request, recorded_object, plugins } = match validation {
        Ok(Some(validation)) => validation,
        Ok(None) => return Vec::new(),
        Err(error) => {
            return vec![failure("celld.fleet.unreadable", "", format!("the object cannot be read: {error}"))];
        }
    };
    let check = move |plugins: &_| record::capture(recorded_object, || celld_policy::validate(plugins, &request));
    let ((findings, errors), mut calls) = match context.limiter.validate(plugins, check).await {
        Ok(checked) => checked,
        Err(error) => return vec![failure("celld.plugin.failed", "", format!("the check was cut short: {error}"))],
    };
    let mut refusers: Vec<_> = findings.iter().filter(|it| it.is_error).map(|it| it.plugin.as_str()).collect();
    refusers.extend(errors.iter().map(PolicyError::plugin));
    // A plugin's second call is about the earlier version.
    calls.dedup_by(|a, b| a.plugin == b.plugin);
    calls.retain(|call| refusers.contains(&call.plugin.as_str()));
    for call in &mut calls {
        call.actions.push(format!("refuse a request by {}", admission.user().name));
    }
    context.records.keep(calls);
    let failed = |error: &PolicyError| failure("celld.plugin.failed", error.plugin(), error.to_string());
    findings.into_iter().chain(errors.iter().map(failed)).collect()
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
    fn new(admission: AdmissionRequest, findings: &[Finding]) -> Self {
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
                kind: Some(admission.kind.kind),
                name: Some(admission.name),
                causes: Some(errors.iter().map(cause).collect()),
                ..Default::default()
            }),
            ..Default::default()
        });
        // For such a refusal kubectl prints the causes and not the message, so the sentences go as warnings too.
        let sentences =
            errors.iter().map(|error| format!("refused: {error}")).chain(warnings.iter().map(ToString::to_string));
        Self { uid: admission.uid, allowed: status.is_none(), warnings: sentences.take(MAX_WARNINGS).collect(), status }
    }
}
