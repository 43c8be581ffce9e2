//! Tracks which of the kinds from other projects are installed. Watching their CRDs avoids polling the API server.

use std::collections::BTreeMap;

use celld_api::fleet::Kind;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{Api, Client, api::ListParams, core::PartialObjectMeta};
use tokio::sync::watch;

use super::store::{Change, Health, Store};

/// Maps each optional kind to true if it may be installed, to false if it is not, and to `None` until that is known.
#[derive(Clone)]
pub struct OptionalKinds(BTreeMap<Kind, watch::Receiver<Option<bool>>>);

impl OptionalKinds {
    pub fn start(client: &Client) -> Self {
        let watch = |kind: Kind| {
            let (sender, receiver) = watch::channel(None);
            tokio::spawn(watch(client.clone(), kind, sender));
            (kind, receiver)
        };
        Self([Kind::HTTP_ROUTE, Kind::AUTHORIZATION_POLICY, Kind::PEER_AUTHENTICATION].map(watch).into())
    }

    /// Waits until the kind is known to be installed or absent, as `is_installed` asks. A kind that is built into
    /// Kubernetes is always installed.
    pub async fn until(&self, kind: Kind, is_installed: bool) {
        match self.0.get(&kind).cloned() {
            // This fails only when the sender is dropped, and its task never ends.
            Some(mut state) => {
                let _ = state.wait_for(|state| *state == Some(is_installed)).await;
            }
            None if is_installed => {}
            None => std::future::pending().await,
        }
    }
}

async fn watch(client: Client, kind: Kind, state: watch::Sender<Option<bool>>) {
    let name = format!("{}.{}", kind.plural, kind.api_version.split('/').next().unwrap_or_default());
    let store = Store::default();
    let api = Api::<PartialObjectMeta<CustomResourceDefinition>>::all(client);
    let on_change = |_: Change<'_, ()>| {
        // If the CRD cannot be read, assume that the kind is installed. The kind's own watches find out if it is not.
        let is_absent = *store.health.borrow() == Health::Current && store.all().is_empty();
        state.send_replace(Some(!is_absent));
    };
    let selectors = ListParams::default().fields(&format!("metadata.name={name}"));
    store.watch(api, selectors, |_| Some((String::new(), ())), on_change).await;
}
