//! Sends the list and watch requests for one store.
//!
//! kube's `watcher` keeps about 15 KiB for each open watch. A namespace has eleven watches or more, so that would be most
//! of a namespace's memory. A watch here has a buffer only while an event arrives.

use std::{fmt::Debug, marker::PhantomData, pin::Pin, time::Duration};

use futures::{AsyncBufRead, AsyncBufReadExt};
use kube::{
    Api, Error, Resource,
    api::{ListParams, WatchEvent, WatchParams},
    core::{Request, Status},
};
use serde::de::DeserializeOwned;
use tokio::{sync::Semaphore, time::timeout};

/// A watch is reopened after this many seconds. That is below the idle timeout of common load balancers, which drop a
/// connection silently.
pub const WATCH_SECONDS: u32 = 200;
/// A page of a list is held in memory untrimmed, at about 100 KiB for each workload.
const PAGE_SIZE: u32 = 100;
/// A list that has waited this long is sent without a permit, so that lists that hang cannot block all others.
const MAX_PERMIT_WAIT: Duration = Duration::from_secs(10);

/// Limits the lists that the process runs at once. After a start every namespace is listed, and thousands of requests at
/// once would each open a connection and hold a response in memory.
static LIST_PERMITS: Semaphore = Semaphore::const_new(4);

/// The objects of one kind that match the selectors.
pub struct ListWatch<K> {
    pub api: Api<K>,
    pub selectors: ListParams,
}

/// An open watch.
pub struct WatchStream<K> {
    body: Pin<Box<dyn AsyncBufRead + Send>>,
    kind: PhantomData<fn() -> K>,
}

impl<K: Resource + Clone + DeserializeOwned + Debug> ListWatch<K> {
    /// Passes every object to `add`, and returns the resource version from which a watch continues.
    pub async fn list(&self, mut add: impl FnMut(K)) -> Result<String, Error> {
        let _permit = timeout(MAX_PERMIT_WAIT, LIST_PERMITS.acquire()).await;
        let mut params = self.selectors.clone().limit(PAGE_SIZE);
        loop {
            let page = Box::pin(self.api.list(&params)).await?;
            page.items.into_iter().for_each(&mut add);
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(page.metadata.resource_version.unwrap_or_default());
            }
        }
    }

    /// Opens a watch for the changes after a resource version. Returns once the API server has accepted the watch.
    pub async fn watch(&self, version: &str) -> Result<WatchStream<K>, Error> {
        let params = WatchParams {
            label_selector: self.selectors.label_selector.clone(),
            field_selector: self.selectors.field_selector.clone(),
            timeout: Some(WATCH_SECONDS),
            bookmarks: true,
            ..WatchParams::default()
        };
        let request = Request::new(self.api.resource_url());
        let request =
            if K::metadata_api() { request.watch_metadata(&params, version) } else { request.watch(&params, version) };
        let body = self.api.clone().into_client().request_stream(request.map_err(Error::BuildRequest)?).await?;
        Ok(WatchStream { body: Box::pin(body), kind: PhantomData })
    }
}

impl<K: DeserializeOwned> WatchStream<K> {
    /// Returns the next event, or `None` when the watch has ended. An event that cannot be decoded is logged and skipped,
    /// so that one object does not stop the watch for the other objects.
    pub async fn next(&mut self) -> Result<Option<WatchEvent<K>>, Error> {
        loop {
            let mut line = Vec::new();
            self.body.read_until(b'\n', &mut line).await.map_err(Error::ReadEvents)?;
            // If the response ends inside an event, the next watch gets that event again.
            if !line.ends_with(b"\n") {
                return Ok(None);
            }
            let error = match serde_json::from_slice(&line) {
                Ok(event) => return Ok(Some(event)),
                Err(error) => error,
            };
            // An error can also arrive as a Status that is not wrapped in an event.
            if let Ok(status) = serde_json::from_slice::<Status>(&line)
                && status.code != 0
            {
                return Err(Error::Api(status.into()));
            }
            let kind = std::any::type_name::<K>();
            tracing::warn!(kind, "a watch event cannot be decoded, and is skipped: {error}");
        }
    }
}
