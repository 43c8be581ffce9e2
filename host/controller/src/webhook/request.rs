//! Turns the API server's request into one for the validation plugins.

use std::{sync::Arc, time::Duration};

use celld_api::{CelldFleet, CelldPreview, CelldPreviewPolicy};
use celld_catalog::Policy;
use celld_decide::{Request, record::RecordedObject};
use celld_sandbox::validation::{Operation, User};
use jiff::Timestamp;
use k8s_openapi::{Metadata, api::authentication::v1::UserInfo, apimachinery::pkg::apis::meta::v1::ObjectMeta};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::value::RawValue;
use tokio::time::timeout;

use crate::Context;

/// For a live read. The rest of a review's time is the plugins'.
const READ_TIME: Duration = Duration::from_secs(5);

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

    /// None if there is nothing to check.
    pub async fn validation(&self, context: &Context) -> serde_json::Result<Option<Validation>> {
        let now = Timestamp::now();
        Ok(match self.kind.kind.as_str() {
            "CelldPreview" => {
                let Some((operation, mut preview, old)) = self.objects::<CelldPreview>()? else { return Ok(None) };
                // A new preview comes after all that are stored, even those of the same second.
                preview.metadata.creation_timestamp.take_if(|_| operation == Operation::Create);
                let mut related = context.caches.related(&preview, old.is_none());
                // One `kubectl apply` can change a parent and create its preview faster than a watch tells of it.
                if operation == Operation::Create || related.parent.is_none() {
                    let read = context.cluster.read_fleet(preview.namespace(), &preview.spec.fleet_ref.name);
                    if let Ok(Ok(stored)) = timeout(READ_TIME, read).await {
                        related.parent = stored;
                    }
                }
                let has_fleet = context.caches.fleet(preview.namespace(), &preview.fleet_name()).is_some();
                let request = Request::for_preview(now, operation, (&preview, old.as_ref()), &related, has_fleet);
                Some(self.about(context, &preview, request))
            }
            "CelldPreviewPolicy" => self.objects::<CelldPreviewPolicy>()?.map(|(operation, policy, old)| {
                self.about(context, &policy, Request::new(now, operation, &policy, old.as_ref()))
            }),
            _ => self.objects::<CelldFleet>()?.map(|(operation, fleet, old)| {
                let related = context.caches.fleets_to_compare_with(&fleet);
                let request =
                    Request::for_fleet(now, operation, &fleet, old.as_ref(), related.iter().map(|other| &**other));
                self.about(context, &fleet, request)
            }),
        })
    }

    fn about<K: Metadata<Ty = ObjectMeta>>(&self, context: &Context, object: &K, request: Request) -> Validation {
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
