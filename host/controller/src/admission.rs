//! Turns the API server's admission request into a request for the validation plugins.

use std::sync::Arc;

use celld_api::CelldFleet;
use celld_catalog::Policy;
use celld_policy::{Finding, Request, record::Recorder};
use celld_sandbox::validation::{Operation, User};
use jiff::Timestamp;
use k8s_openapi::{Metadata, apimachinery::pkg::apis::meta::v1::ObjectMeta};
use kube::core::{
    DynamicObject,
    admission::{self, AdmissionRequest},
};
use serde::de::DeserializeOwned;

use crate::context::Context;

/// Wraps one request to a webhook. The request's objects stay untyped until their kind is known.
pub struct Admission(pub(crate) AdmissionRequest<DynamicObject>);

/// Everything that is needed to call the validation plugins about one object.
pub struct Validation {
    pub(crate) request: Request,
    pub(crate) recorder: Recorder,
    pub(crate) plugins: Vec<Arc<Policy>>,
    /// What the guard has found in a fleet's spec.
    pub(crate) guard_findings: Vec<Finding>,
}

impl Admission {
    /// Returns the kind of the object.
    pub fn kind(&self) -> &str {
        &self.0.kind.kind
    }

    /// Returns the user who made the request.
    pub fn user(&self) -> User {
        let user = &self.0.user_info;
        User { name: user.username.clone().unwrap_or_default(), groups: user.groups.clone().unwrap_or_default() }
    }

    /// Returns the operation, its object and, for an update, the version that the object replaces.
    pub fn objects<K: Metadata<Ty = ObjectMeta> + DeserializeOwned>(
        &self,
    ) -> serde_json::Result<Option<(Operation, K, Option<K>)>> {
        let read = |object: &DynamicObject| {
            let mut typed: K = serde_json::from_value(serde_json::to_value(object)?)?;
            typed.metadata_mut().managed_fields = None;
            serde_json::Result::Ok(typed)
        };
        let new = self.0.object.as_ref().map(read).transpose()?;
        // Ignore a stored version that cannot be read, so that the user can still correct the object.
        let old = self.0.old_object.as_ref().and_then(|object| read(object).ok());
        Ok(match self.0.operation {
            admission::Operation::Create => new.map(|new| (Operation::Create, new, None)),
            admission::Operation::Update | admission::Operation::Connect => {
                new.map(|new| (Operation::Update, new, old))
            }
            admission::Operation::Delete => old.map(|stored| (Operation::Delete, stored, None)),
        })
    }

    /// Returns what the validation plugins must check for a fleet, or `None` if there is nothing to check.
    pub(crate) async fn fleet_validation(&self, context: &Context) -> serde_json::Result<Option<Validation>> {
        let Some((operation, fleet, old)) = self.objects::<CelldFleet>()? else { return Ok(None) };
        let mut others = context.caches.fleets_to_compare_with(&fleet);
        // The user may have no right to know of another namespace's fleet. A plugin learns only that one exists, so it
        // cannot repeat more than that in its answer.
        for other in others.iter_mut().filter(|other| other.namespace() != fleet.namespace()) {
            *other = Arc::new(CelldFleet { metadata: ObjectMeta::default(), spec: fleet.spec.clone(), status: None });
        }
        let request =
            Request::for_fleet(Timestamp::now(), operation, &fleet, old.as_ref(), others.iter().map(|other| &**other));
        let mut validation = self.validation(context, &fleet, request).await;
        if operation != Operation::Delete {
            let catalog = context.active_config.borrow().catalog.clone();
            validation.guard_findings = celld_policy::check_spec(&fleet, old.as_ref(), &catalog.config.consent);
        }
        Ok(Some(validation))
    }

    /// Adds the user and the object's validation plugins to a request.
    pub async fn validation<K: Metadata<Ty = ObjectMeta> + Sync>(
        &self,
        context: &Context,
        object: &K,
        request: Request,
    ) -> Validation {
        let metadata = object.metadata();
        let namespaces = context.namespaces_with(metadata.namespace.as_deref().unwrap_or_default()).await;
        let policies = context.active_config.borrow().catalog.select(namespaces.subject(metadata));
        Validation {
            recorder: Recorder::new(request.now, object, &policies),
            request: Request { user: Some(self.user()), ..request },
            plugins: policies.validation,
            guard_findings: Vec::new(),
        }
    }
}
