//! Answers requests for records. They come as objects, so the API server authorizes each and no port is opened.

use std::{sync::Arc, time::Duration};

use celld_api::{CelldExplanation, explanation::ExplanationStatus};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::ByteString;
use kube::{Api, Client, runtime::watcher::Config};
use tokio::sync::Notify;

use crate::{
    cache::{Store, by_namespace},
    context::Context,
    records::Records,
};

/// How long a request stays if whoever made it does not delete it.
const KEPT: SignedDuration = SignedDuration::from_mins(1);
const RETRY: Duration = Duration::from_secs(5);
/// As base64, this still fits an object of etcd's.
const ANSWER_BYTES: usize = 700 << 10;

pub async fn run(context: Arc<Context>, client: Client) {
    let (requests, trigger) = (Store::<CelldExplanation>::default(), Notify::new());
    let serve = async {
        loop {
            for request in requests.all() {
                let age =
                    request.metadata.creation_timestamp.as_ref().map(|time| Timestamp::now().duration_since(time.0));
                let result = if request.status.is_none() {
                    context.cluster.answer(&request, &answer(&context.records, &request).await).await
                } else if age > Some(KEPT) {
                    context.cluster.discard(&request).await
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
            Config::default(),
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
        match celld_catalog::source::pack(text.as_bytes()).unwrap_or_default() {
            packed if packed.len() <= ANSWER_BYTES => break packed,
            _ => drop(lines.drain(..lines.len().div_ceil(2))),
        }
    };
    let packed = tokio::task::spawn_blocking(pack).await.unwrap_or_default();
    ExplanationStatus { since: records.since.into(), records: ByteString(packed) }
}
