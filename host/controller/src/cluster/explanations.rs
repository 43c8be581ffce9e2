//! Writes to CelldExplanations, which are requests for records.

use celld_api::{CelldExplanation, explanation::ExplanationStatus};
use kube::Api;

use super::{
    client::Cluster,
    error::{Error, with_timeout},
    params::delete,
};

impl Cluster {
    /// Answers a CelldExplanation by writing its status.
    pub async fn answer_explanation(
        &self,
        request: &CelldExplanation,
        status: &ExplanationStatus,
    ) -> Result<(), Error> {
        self.replace_status(Api::namespaced(self.client.clone(), request.namespace()), request, status).await.map(drop)
    }

    /// Deletes a CelldExplanation, unless it has changed.
    pub async fn delete_explanation(&self, request: &CelldExplanation) -> Result<(), Error> {
        self.ensure_leader()?;
        with_timeout(delete(&Api::namespaced(self.client.clone(), request.namespace()), request)).await.map(drop)
    }
}
