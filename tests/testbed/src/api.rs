//! Blocking requests with plain JSON, as the cluster's administrator.

use futures::{AsyncBufReadExt, StreamExt};
use kube::{
    Client,
    api::{DeleteParams, GetParams, ListParams, Patch, PatchParams, PostParams, WatchParams},
    core::Request,
};
use serde_json::{Value, json};
use tokio::runtime::Handle;

/// A client for the resources of one namespace and for cluster-scoped resources. A resource is named by its plural.
#[derive(Clone)]
pub struct Api {
    pub(crate) client: Client,
    pub(crate) runtime: Handle,
    /// The namespace in which namespaced resources are read and written.
    pub namespace: String,
}

/// The error of a failed request.
pub type ApiError = kube::Error;

type Result<T = Value> = std::result::Result<T, ApiError>;

impl Api {
    /// Reads an object.
    pub fn get(&self, resource: &str, name: &str) -> Result<Option<Value>> {
        let request = match name.split_once('/') {
            Some((name, subresource)) => self.request_for(resource).get_subresource(subresource, name),
            None => self.request_for(resource).get(name, &GetParams::default()),
        };
        match self.send(request) {
            Err(kube::Error::Api(status)) if status.code == 404 => Ok(None),
            other => other.map(Some),
        }
    }

    /// Lists objects, sorted by name.
    pub fn list(&self, resource: &str) -> Result<Vec<Value>> {
        let list = self.send(self.request_for(resource).list(&ListParams::default()))?;
        Ok(list["items"].as_array().cloned().unwrap_or_default())
    }

    /// Returns every version that the resource's objects have had since the resourceVersion `since`.
    pub fn history(&self, resource: &str, since: &str) -> Result<Vec<Value>> {
        let request = self
            .request_for(resource)
            .watch(&WatchParams::default().timeout(1), since)
            .map_err(kube::Error::BuildRequest)?;
        let events = self.runtime.block_on(self.client.request_text(request))?;
        let events = events.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        Ok(events.filter(|event| event["type"] != "BOOKMARK").map(|mut event| event["object"].take()).collect())
    }

    /// Opens a watch of one object, and returns an iterator that waits for each later version of the object.
    pub fn watch_object(&self, resource: &str, name: &str) -> Result<impl Iterator<Item = Value> + use<>> {
        let params = WatchParams::default().fields(&format!("metadata.name={name}")).timeout(60).disable_bookmarks();
        // The object's own resource version may be too old to watch from, and a watch without a version can wait for the
        // next write. With the version 0, the first event comes at once, and has the object as the API server has cached it.
        let request = self.request_for(resource).watch(&params, "0").map_err(kube::Error::BuildRequest)?;
        let runtime = self.runtime.clone();
        let client = self.client.clone();
        let mut lines = Box::pin(runtime.block_on(async move { client.request_stream(request).await })?.lines());
        let mut versions = std::iter::from_fn(move || {
            Some(runtime.block_on(lines.next())?.ok()?.parse::<Value>().ok()?["object"].take())
        });
        versions.next();
        Ok(versions)
    }

    /// Requests a token for a ServiceAccount. The token lasts longer than any local cluster does.
    pub(crate) fn request_token(&self, account: &str) -> Result {
        let request = json!({"spec": {"expirationSeconds": 30 * 24 * 3600}}).to_string().into();
        self.send(self.request_for("serviceaccounts").create_subresource(
            "token",
            account,
            &PostParams::default(),
            request,
        ))
    }

    /// Creates an object.
    pub fn create(&self, resource: &str, object: &Value) -> Result {
        self.send(self.request_for(resource).create(&PostParams::default(), object.to_string().into()))
    }

    /// Applies a JSON merge patch. The name may end in a subresource, as in `shop/status`.
    pub fn patch(&self, resource: &str, name: &str, patch: &Value) -> Result {
        let params = PatchParams::default();
        let patch = Patch::Merge(patch);
        self.send(match name.split_once('/') {
            Some((name, subresource)) => {
                self.request_for(resource).patch_subresource(subresource, name, &params, &patch)
            }
            None => self.request_for(resource).patch(name, &params, &patch),
        })
    }

    /// Starts the deletion of an object.
    pub fn delete(&self, resource: &str, name: &str) -> Result {
        self.send(self.request_for(resource).delete(name, &DeleteParams::default()))
    }

    /// Deletes an object and keeps its dependents, as `kubectl delete --cascade=orphan` does.
    pub fn delete_orphaning(&self, resource: &str, name: &str) -> Result {
        self.send(self.request_for(resource).delete(name, &DeleteParams::orphan()))
    }

    fn send(&self, request: std::result::Result<axum::http::Request<Vec<u8>>, kube::core::request::Error>) -> Result {
        self.runtime.block_on(self.client.request(request.map_err(kube::Error::BuildRequest)?))
    }

    fn request_for(&self, resource: &str) -> Request {
        let group = match resource {
            _ if resource.starts_with("celld") => "apis/celld.eric.dev/v1alpha1",
            "deployments" | "statefulsets" | "replicasets" => "apis/apps/v1",
            "networkpolicies" | "ingresses" => "apis/networking.k8s.io/v1",
            "httproutes" => "apis/gateway.networking.k8s.io/v1",
            "authorizationpolicies" | "peerauthentications" => "apis/security.istio.io/v1",
            "poddisruptionbudgets" => "apis/policy/v1",
            "storageclasses" => "apis/storage.k8s.io/v1",
            "apiservices" => "apis/apiregistration.k8s.io/v1",
            "leases" => "apis/coordination.k8s.io/v1",
            "validatingwebhookconfigurations" => "apis/admissionregistration.k8s.io/v1",
            "roles" | "rolebindings" => "apis/rbac.authorization.k8s.io/v1",
            "events" => "apis/events.k8s.io/v1",
            "horizontalpodautoscalers" => "apis/autoscaling/v2",
            _ => "api/v1",
        };
        Request::new(match resource {
            "celldstoragereservations"
            | "apiservices"
            | "storageclasses"
            | "namespaces"
            | "nodes"
            | "persistentvolumes"
            | "validatingwebhookconfigurations" => {
                format!("/{group}/{resource}")
            }
            _ => format!("/{group}/namespaces/{}/{resource}", self.namespace),
        })
    }
}
