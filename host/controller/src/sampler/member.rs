//! Fetches one member's `/state`. The operator never sends a member any other request, because other requests on that
//! port stop the member or wake its cells.

use std::{
    io::{self, BufReader, Cursor, Read},
    net::{IpAddr, SocketAddr},
    time::Duration,
};

use celld_api::names::PEER_PORT;
use celld_model::samples::{MemberState, StateError};
use jiff::Timestamp;
use reqwest::{Client, Response, StatusCode, redirect::Policy};
use tokio::sync::{Semaphore, mpsc};

/// A reply up to this size is read whole. A larger one is parsed as it streams in, on a thread.
const SMALL_BYTES: usize = 128 << 10;
/// A member with 100,000 resident cells sends about 25 MiB.
const MAX_BYTES: usize = 48 << 20;
/// Bounds the threads and the memory that large replies take, across all fleets.
const MAX_LARGE_REPLIES: usize = 32;

pub struct MemberClient {
    client: Client,
    large_replies: Semaphore,
}

impl MemberClient {
    pub fn new() -> reqwest::Result<Self> {
        let client = Client::builder().no_proxy().redirect(Policy::none()).retry(reqwest::retry::never());
        // An idle connection to each of thousands of members would cost more than opening one.
        let client = client.connect_timeout(Duration::from_secs(1)).pool_max_idle_per_host(0).tls_certs_only([]);
        Ok(Self { client: client.build()?, large_replies: Semaphore::new(MAX_LARGE_REPLIES) })
    }

    pub async fn state(&self, address: IpAddr) -> Result<MemberState, StateError> {
        let url = format!("http://{}/state", SocketAddr::new(address, PEER_PORT.try_into().unwrap_or_default()));
        let mut response = self.client.get(url).send().await.map_err(|_| failed("it cannot be reached"))?;
        match response.status() {
            StatusCode::OK => {}
            StatusCode::NOT_IMPLEMENTED => return Err(StateError::Unsupported),
            status => return Err(failed(&format!("it answered with status {}", status.as_u16()))),
        }
        let mut head = Vec::new();
        while head.len() <= SMALL_BYTES {
            match chunk(&mut response).await? {
                Some(bytes) => head.extend(bytes),
                None => return MemberState::read(head.as_slice(), Timestamp::now()),
            }
        }
        self.stream(head, response).await
    }

    async fn stream(&self, head: Vec<u8>, mut response: Response) -> Result<MemberState, StateError> {
        let _permit = self.large_replies.acquire().await;
        let mut size = head.len();
        let (sender, chunks) = mpsc::channel(2);
        let body = BodyReader { current: Cursor::new(head), chunks };
        let received_at = Timestamp::now();
        let parsed = tokio::task::spawn_blocking(move || MemberState::read(BufReader::new(body), received_at));
        while let Some(bytes) = chunk(&mut response).await? {
            size += bytes.len();
            if size > MAX_BYTES {
                return Err(failed("its reply is larger than 48 MiB"));
            }
            if sender.send(bytes).await.is_err() {
                break;
            }
        }
        drop(sender);
        parsed.await.map_err(|_| failed("its reply could not be read"))?
    }
}

async fn chunk(response: &mut Response) -> Result<Option<Vec<u8>>, StateError> {
    response.chunk().await.map(|bytes| bytes.map(Vec::from)).map_err(|_| failed("its reply broke off"))
}

fn failed(cause: &str) -> StateError {
    StateError::Failed(cause.to_owned())
}

/// Lets a blocking thread read a response body. The body ends when the request is dropped, so the thread never outlives
/// the request.
struct BodyReader {
    current: Cursor<Vec<u8>>,
    chunks: mpsc::Receiver<Vec<u8>>,
}

impl Read for BodyReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let count = self.current.read(buffer)?;
            if count > 0 || buffer.is_empty() {
                return Ok(count);
            }
            match self.chunks.blocking_recv() {
                Some(next) => self.current = Cursor::new(next),
                None => return Ok(0),
            }
        }
    }
}
