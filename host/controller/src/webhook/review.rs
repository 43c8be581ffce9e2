//! Answers the API server's admission reviews.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use axum::{Json, extract::State, http::StatusCode};
use celld_model::PolicyError;
use celld_policy::Finding;
use json_patch::{AddOperation, PatchOperation, jsonptr::PointerBuf};
use kube::core::{
    DynamicObject, Status,
    admission::{AdmissionResponse, AdmissionReview},
    response::{StatusCause, StatusDetails},
};
use serde_json::json;
use tokio::{sync::watch, time::timeout};

use crate::{
    admission::{Admission, Validation},
    context::Context,
    extension::Extension,
};

/// The API server waits for ten seconds. An earlier answer can tell the user why the request failed.
const REVIEW_TIMEOUT: Duration = Duration::from_secs(9);
/// The API server cuts a longer list of warnings short anyway.
const MAX_WARNINGS: usize = 16;

type Review = Json<AdmissionReview<DynamicObject>>;

/// What a review needs. It exists once the first configuration is loaded and the fleets are listed.
#[derive(Clone)]
pub struct Ready {
    pub context: Arc<Context>,
    pub extension: Arc<dyn Extension>,
}

/// Refuses an object in which a validation plugin finds an error, or that a plugin cannot check.
pub async fn validate(
    State(ready): State<watch::Receiver<Option<Ready>>>,
    review: Review,
) -> Result<Review, StatusCode> {
    let admission = read(review)?;
    let check = async {
        let ready = wait_until_ready(ready).await?;
        let findings = findings(&ready, &admission).await;
        let result = if findings.iter().any(|finding| finding.is_error) { "refused" } else { "allowed" };
        *ready.context.metrics.process.lock().reviews.entry(result).or_default() += 1;
        Some(findings)
    };
    let findings = match timeout(REVIEW_TIMEOUT, check).await {
        Ok(Some(findings)) => findings,
        _ => vec![failure("celld.plugin.timeout", "the validation plugins did not answer in time".to_owned())],
    };
    Ok(Json(validation_response(&admission, &findings).into_review()))
}

/// Adds the defaults that depend on the user or on other objects, such as a preview's owner and lifetime.
pub async fn mutate(State(ready): State<watch::Receiver<Option<Ready>>>, review: Review) -> Result<Review, StatusCode> {
    let admission = read(review)?;
    let ready = wait_until_ready(ready).await.ok_or(StatusCode::SERVICE_UNAVAILABLE)?;
    let add =
        |(field, value)| PatchOperation::Add(AddOperation { path: PointerBuf::from_tokens(["spec", field]), value });
    let patch = json_patch::Patch(ready.extension.spec_defaults(&admission).await.into_iter().map(add).collect());
    let response =
        AdmissionResponse::from(&admission.0).with_patch(patch).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?;
    Ok(Json(response.into_review()))
}

/// Refuses every request. The API server sends here only an update that removes a fleet's `orphan` finalizer before the
/// operator's own. The `orphan` finalizer is the only sign of an orphaning delete, so it must stay until the operator
/// has acted on it.
pub async fn keep_orphan_finalizer(review: Review) -> Result<Review, StatusCode> {
    let message =
        "the operator has not yet seen this orphaning delete; try again when it has removed its own finalizer";
    let mut response = AdmissionResponse::from(&read(review)?.0).deny(message);
    response.result.code = 403;
    Ok(Json(response.into_review()))
}

fn read(Json(review): Review) -> Result<Admission, StatusCode> {
    review.try_into().map(Admission).map_err(|_| StatusCode::BAD_REQUEST)
}

/// Waits until the operator is ready. Returns `None` if the operator stops first.
async fn wait_until_ready(mut ready: watch::Receiver<Option<Ready>>) -> Option<Ready> {
    ready.wait_for(Option::is_some).await.ok()?.clone()
}

async fn findings(Ready { context, extension }: &Ready, admission: &Admission) -> Vec<Finding> {
    let validation = if admission.kind() == "CelldFleet" {
        admission.fleet_validation(context).await
    } else {
        extension.validation(admission).await
    };
    let Validation { request, mut recorder, plugins, guard_findings } = match validation {
        Ok(Some(validation)) => validation,
        Ok(None) => return Vec::new(),
        Err(error) => return vec![failure("celld.fleet.unreadable", format!("the object cannot be read: {error}"))],
    };
    let check = move |plugins: &_| {
        let results = celld_policy::validate(plugins, &request, &mut recorder);
        (results, recorder)
    };
    let ((mut findings, plugin_errors), recorder) = match context.limiter.validate(plugins, check).await {
        Ok(checked) => checked,
        Err(error) => return vec![failure("celld.plugin.failed", format!("the check was cut short: {error}"))],
    };

    // Only the calls that refused the request are recorded.
    let mut refusing_plugins: Vec<_> =
        findings.iter().filter(|finding| finding.is_error).map(|finding| finding.plugin.as_str()).collect();
    refusing_plugins.extend(plugin_errors.iter().map(PolicyError::plugin));
    let mut records = recorder.into_records();
    // A plugin's second call is about the stored version of the object.
    records.dedup_by(|a, b| a.plugin == b.plugin);
    records.retain(|record| refusing_plugins.contains(&record.plugin.as_str()));
    for record in &mut records {
        record.actions.push(format!("refuse a request by {}", admission.user().name));
    }
    context.records.keep(records);

    findings.extend(guard_findings);
    for error in plugin_errors {
        let params = vec![("plugin".to_owned(), error.plugin().to_owned())];
        findings.push(Finding { params, ..failure("celld.plugin.failed", error.to_string()) });
    }
    findings
}

/// Makes a finding for a fault that is not in the object itself.
fn failure(key: &str, message: String) -> Finding {
    Finding {
        plugin: celld_catalog::BUILTIN.to_owned(),
        is_error: true,
        field: "spec".to_owned(),
        key: key.to_owned(),
        params: Vec::new(),
        message,
        remedy: String::new(),
    }
}

fn validation_response(admission: &Admission, findings: &[Finding]) -> AdmissionResponse {
    let (errors, warnings): (Vec<_>, Vec<_>) = findings.iter().partition(|finding| finding.is_error);
    let mut response = AdmissionResponse::from(&admission.0);
    // For a refusal kubectl prints the causes and not the message, so the sentences are sent as warnings too.
    let sentences =
        errors.iter().map(|error| format!("refused: {error}")).chain(warnings.iter().map(ToString::to_string));
    response.warnings = Some(sentences.take(MAX_WARNINGS).collect());
    if errors.is_empty() {
        return response;
    }
    let cause = |finding: &&Finding| {
        let params: BTreeMap<_, _> = finding.params.iter().cloned().collect();
        StatusCause {
            reason: "FieldValueInvalid".to_owned(),
            field: finding.field.clone(),
            message: format!("{} {}", finding.key, json!(params)),
        }
    };
    response.allowed = false;
    response.result = Status {
        code: 422,
        reason: "Invalid".to_owned(),
        message: errors.iter().map(ToString::to_string).collect::<Vec<_>>().join(". "),
        details: Some(StatusDetails {
            group: celld_api::GROUP.to_owned(),
            kind: admission.kind().to_owned(),
            name: admission.0.name.clone(),
            uid: String::new(),
            causes: errors.iter().map(cause).collect(),
            retry_after_seconds: 0,
        }),
        ..Status::default()
    };
    response
}
