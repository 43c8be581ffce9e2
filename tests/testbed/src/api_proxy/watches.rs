//! What the proxy can do to a watch.

use axum::body::{Body, Bytes};
use futures::{StreamExt, stream};
use tokio::sync::watch;

const EXPIRED: &str = concat!(
    r#"{"type":"ERROR","object":{"kind":"Status","apiVersion":"v1","status":"Failure","reason":"Expired","code":410}}"#,
    "\n"
);

/// What becomes of watches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WatchFault {
    /// Their events, and those of later watches, wait for a `Resume`.
    Stall,
    /// Ends one `Stall`.
    Resume,
    /// Their connections break.
    Drop,
    /// They are told that their version is too old.
    Expire,
    /// They stay open, and never say another word.
    Silence,
}

#[derive(Clone, Copy, Default)]
pub struct Weather {
    stalls: u32,
    /// The latest of the other faults, and how many there have been.
    blow: (Option<WatchFault>, u32),
}

impl Weather {
    pub fn take(&mut self, fault: WatchFault) {
        match fault {
            WatchFault::Stall => self.stalls += 1,
            WatchFault::Resume => self.stalls -= 1,
            _ => self.blow = (Some(fault), self.blow.1 + 1),
        }
    }
}

pub fn expose(events: Body, weather: watch::Receiver<Weather>) -> Body {
    let blows = weather.borrow().blow.1;
    Body::from_stream(stream::unfold(Some((events.into_data_stream(), weather, true)), move |state| async move {
        let (mut events, mut weather, is_between_events) = state?;
        loop {
            let Weather { stalls, blow } = *weather.borrow_and_update();
            match blow.0.filter(|_| blow.1 != blows) {
                Some(WatchFault::Silence) => std::future::pending().await,
                Some(WatchFault::Expire) if is_between_events => return Some((Ok(Bytes::from(EXPIRED)), None)),
                Some(_) => return Some((Err(axum::Error::new("dropped")), None)),
                None => {}
            }
            tokio::select! {
                biased;
                Ok(()) = weather.changed() => {}
                chunk = events.next(), if stalls == 0 => {
                    let is_whole = chunk.as_ref()?.as_ref().is_ok_and(|bytes| bytes.ends_with(b"\n"));
                    return Some((chunk?, Some((events, weather, is_whole))));
                }
                else => return None,
            }
        }
    }))
}
