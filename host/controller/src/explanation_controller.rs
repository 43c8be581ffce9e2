//! Answers requests for records. Each request is a CelldExplanation, so the API server authorizes it and the operator
//! opens no port.

use std::{sync::Arc, time::Duration};

use celld_api::{CelldExplanation, explanation::ExplanationStatus};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::ByteString;
use kube::{Api, Client, api::ListParams};
use tokio::sync::Notify;

use crate::{
    cache::{Store, by_namespace},
    context::Context,
    records::Records,
};

/// A request is deleted at this age if its creator has not deleted it.
const MAX_AGE: SignedDuration = SignedDuration::from_mins(1);
const RETRY: Duration = Duration::from_secs(5);
/// An answer of this size still fits into an etcd object after base64 encoding.
const MAX_ANSWER_BYTES: usize = 700 << 10;

pub async fn run(context: Arc<Context>, client: Client) {
    let requests = Store::<CelldExplanation>::default();
    let trigger = Notify::new();
    let serve = async {
        loop {
            for request in requests.all() {
                let fleet = context.caches.fleet(request.namespace(), &request.spec.name);
                if fleet.is_some_and(|fleet| context.options.other_release(&fleet).is_some()) {
                    continue;
                }
                let age =
                    request.metadata.creation_timestamp.as_ref().map(|time| Timestamp::now().duration_since(time.0));
                let result = if request.status.is_none() {
                    context.cluster.answer_explanation(&request, &answer(&context.records, &request).await).await
                } else if age > Some(MAX_AGE) {
                    context.cluster.delete_explanation(&request).await
                } else {
                    continue;
                };
                if let Err(error) = result {
                    tracing::debug!("the request {} for records was not served: {error}", request.name());
                }
            }
            let _ = tokio::time::timeout(RETRY, trigger.notified()).await;
        }
    };
    tokio::join!(
        Box::pin(requests.watch(
            Api::all(client),
            ListParams::default(),
            by_namespace(&context.caches.namespace_filter),
            |_| trigger.notify_one()
        )),
        serve
    );
}

async fn answer(records: &Records, request: &CelldExplanation) -> ExplanationStatus {
    let mut lines = records.buffer.lock().lines(&(request.namespace().to_owned(), request.spec.name.clone()));
    let pack = move || loop {
        let text: String = lines.iter().flat_map(|line| [&**line, "\n"]).collect();
        let packed = celld_catalog::source::pack(text.as_bytes()).unwrap_or_default();
        if packed.len() <= MAX_ANSWER_BYTES {
            break packed;
        }
        // Drop the older half of the records, and try again.
        lines.drain(..lines.len().div_ceil(2));
    };
    let packed = tokio::task::spawn_blocking(pack).await.unwrap_or_default();
    ExplanationStatus { since: records.since.into(), records: ByteString(packed) }
}
