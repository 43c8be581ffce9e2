//! Reads and writes the ConfigMap in which the operator saves the active configuration.

use std::time::Duration;

use celld_catalog::{LoadReport, Saved};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Api, ResourceExt};

use super::{
    client::Cluster,
    error::{Error, with_timeout},
    params::{MANAGER, post},
};

const RETRY: Duration = Duration::from_secs(2);

impl Cluster {
    /// Reads the saved configuration. This retries while the API server fails, because starting without the saved
    /// configuration could replace a good configuration with a broken one.
    ///
    /// If the API server refuses the read, or the ConfigMap cannot be decoded, this logs a warning and returns `None`,
    /// as if nothing were saved.
    pub async fn read_saved(&self, namespace: &str) -> Option<Saved> {
        let api = Api::<ConfigMap>::namespaced(self.client.clone(), namespace);
        loop {
            match with_timeout(async { Ok(api.get_opt(Saved::CONFIG_MAP).await?) }).await {
                Ok(stored) => {
                    let saved = Saved::decode(&stored?.data?);
                    return saved
                        .inspect_err(|error| tracing::warn!("the saved configuration is ignored: {error}"))
                        .ok();
                }
                Err(error) => {
                    tracing::warn!("cannot read the ConfigMap {namespace}/{}: {error}", Saved::CONFIG_MAP);
                    if error.refusal().is_some() {
                        return None;
                    }
                }
            }
            tokio::time::sleep(RETRY).await;
        }
    }

    /// Replaces the saved configuration, or empties the ConfigMap if `saved` is `None`.
    pub async fn save(&self, namespace: &str, saved: Option<&Saved>) -> Result<(), Error> {
        self.edit_saved(namespace, |stored| stored.data = saved.map(Saved::encode)).await
    }

    /// Stores the report of the latest load. If the ConfigMap has lost the configuration `saved`, this restores it.
    pub async fn store_report(&self, namespace: &str, report: &LoadReport, saved: Option<&Saved>) -> Result<(), Error> {
        let edit = |stored: &mut ConfigMap| {
            stored.annotations_mut().insert(LoadReport::ANNOTATION.to_owned(), serde_json::json!(report).to_string());
            if let Some(saved) = saved
                && stored.data.as_ref().and_then(|data| Saved::decode(data).ok()).as_ref() != Some(saved)
            {
                tracing::warn!("the ConfigMap {} was deleted or edited, and is written again", Saved::CONFIG_MAP);
                stored.data = Some(saved.encode());
            }
        };
        self.edit_saved(namespace, edit).await
    }

    /// Creates or updates the ConfigMap, unless `edit` leaves it as it is.
    async fn edit_saved(&self, namespace: &str, edit: impl FnOnce(&mut ConfigMap)) -> Result<(), Error> {
        let api = Api::<ConfigMap>::namespaced(self.client.clone(), namespace);
        with_timeout(async {
            let before = api.get_opt(Saved::CONFIG_MAP).await?;
            let mut stored = before.clone().unwrap_or_default();
            stored.metadata.name = Some(Saved::CONFIG_MAP.to_owned());
            stored.labels_mut().insert("app.kubernetes.io/managed-by".to_owned(), MANAGER.to_owned());
            edit(&mut stored);
            self.ensure_leader()?;
            match before {
                Some(before) if before == stored => before,
                Some(_) => api.replace(Saved::CONFIG_MAP, &post(), &stored).await?,
                None => api.create(&post(), &stored).await?,
            };
            Ok(())
        })
        .await
    }
}
