//! The writes to a request for records.

use celld_api::{CelldExplanation, explanation::ExplanationStatus};
use kube::Api;

use super::{
    client::Cluster,
    error::{Error, in_time},
    params::delete,
};

impl Cluster {
    pub async fn answer(&self, request: &CelldExplanation, status: &ExplanationStatus) -> Result<(), Error> {
        self.replace_status(Api::namespaced(self.client.clone(), request.namespace()), request, status).await.map(drop)
    }

    pub async fn discard(&self, request: &CelldExplanation) -> Result<(), Error> {
        self.as_leader()?;
        in_time(delete(&Api::namespaced(self.client.clone(), request.namespace()), request)).await.map(drop)
    }
}
