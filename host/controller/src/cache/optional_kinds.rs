//! Which of the kinds that other projects add are installed. Watching their CRDs spares asking again and again.

use std::collections::BTreeMap;

use celld_api::fleet::Kind;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{Api, Client, core::PartialObjectMeta, runtime::watcher::Config};
use tokio::sync::watch;

use super::store::{Change, Health, Store};

/// For each kind, whether it may be served; none until that is known.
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

    /// Returns once the kind is known to be installed, or not to be. One of Kubernetes's own always is.
    pub async fn until(&self, kind: Kind, is_installed: bool) {
        match self.0.get(&kind).cloned() {
            // This fails only when the sender is dropped, and its task never ends.
            Some(mut state) => drop(state.wait_for(|state| *state == Some(is_installed)).await),
            None if is_installed => {}
            None => std::future::pending().await,
        }
    }
}

async fn watch(client: Client, kind: Kind, state: watch::Sender<Option<bool>>) {
    let name = format!("{}.{}", kind.plural, kind.api_version.split('/').next().unwrap_or_default());
    let (store, api) = (Store::default(), Api::<PartialObjectMeta<CustomResourceDefinition>>::all(client));
    let note = |_: Change<'_, ()>| {
        // With no sight of the CRD, the watches of the kind find out for themselves.
        let is_absent = *store.health.borrow() == Health::Current && store.all().is_empty();
        state.send_replace(Some(!is_absent));
    };
    let selection = Config::default().fields(&format!("metadata.name={name}"));
    Box::pin(store.watch(api, selection, |_| Some((String::new(), ())), note)).await;
}
