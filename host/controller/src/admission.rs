//! Turns the API server's request into one for the validation plugins.

use std::sync::Arc;

use celld_api::CelldFleet;
use celld_catalog::Policy;
use celld_policy::{Request, record::RecordedObject};
use celld_sandbox::validation::{Operation, User};
use jiff::Timestamp;
use k8s_openapi::{Metadata, api::authentication::v1::UserInfo, apimachinery::pkg::apis::meta::v1::ObjectMeta};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::value::RawValue;

use crate::context::Context;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AdmissionRequest {
    pub uid: String,
    #[serde(default)]
    pub name: String,
    pub kind: Kind,
    operation: String,
    #[serde(default)]
    user_info: UserInfo,
    object: Option<Box<RawValue>>,
    old_object: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
pub struct Kind {
    pub kind: String,
}

pub struct Validation {
    pub request: Request,
    pub recorded_object: RecordedObject,
    pub plugins: Vec<Arc<Policy>>,
}

/// What is done, to which object, and in place of which version.
type Change<K> = (Operation, K, Option<K>);

impl AdmissionRequest {
    pub fn user(&self) -> User {
        User {
            name: self.user_info.username.clone().unwrap_or_default(),
            groups: self.user_info.groups.clone().unwrap_or_default(),
        }
    }

    pub fn objects<K: Metadata<Ty = ObjectMeta> + DeserializeOwned>(&self) -> serde_json::Result<Option<Change<K>>> {
        let read = |raw: &RawValue| {
            let mut object: K = serde_json::from_str(raw.get())?;
            object.metadata_mut().managed_fields = None;
            Ok(object)
        };
        // A stored version that cannot be read must not stand in the way of its correction.
        let old = self.old_object.as_deref().and_then(|raw| read(raw).ok());
        Ok(match (self.operation.as_str(), self.object.as_deref().map(read).transpose()?) {
            ("DELETE", _) => old.map(|stored| (Operation::Delete, stored, None)),
            ("CREATE", new) => new.map(|new| (Operation::Create, new, None)),
            (_, new) => new.map(|new| (Operation::Update, new, old)),
        })
    }

    /// Gives what the validation plugins must check for a fleet, or none if there is nothing.
    pub(crate) fn fleet_validation(&self, context: &Context) -> serde_json::Result<Option<Validation>> {
        let Some((operation, fleet, old)) = self.objects::<CelldFleet>()? else { return Ok(None) };
        let others = context.caches.fleets_to_compare_with(&fleet);
        let request =
            Request::for_fleet(Timestamp::now(), operation, &fleet, old.as_ref(), others.iter().map(|other| &**other));
        Ok(Some(self.validation(context, &fleet, request)))
    }

    /// Adds the user and the validation plugins of an object to a request.
    pub fn validation<K: Metadata<Ty = ObjectMeta>>(
        &self,
        context: &Context,
        object: &K,
        request: Request,
    ) -> Validation {
        let ObjectMeta { namespace, labels, .. } = object.metadata();
        let policies =
            context.active_config.borrow().catalog.select(namespace.as_deref().unwrap_or_default(), labels.as_ref());
        let recorded_object = RecordedObject::new(request.now, object, &policies);
        Validation {
            request: Request { user: Some(self.user()), ..request },
            recorded_object,
            plugins: policies.validation,
        }
    }
}
