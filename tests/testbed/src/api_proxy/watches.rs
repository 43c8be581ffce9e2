//! The faults that the proxy can inject into watches.

use axum::body::{Body, Bytes};
use futures::{StreamExt, stream};
use tokio::sync::watch;

const EXPIRED: &str = concat!(
    r#"{"type":"ERROR","object":{"kind":"Status","apiVersion":"v1","status":"Failure","reason":"Expired","code":410}}"#,
    "\n"
);

/// A fault that the proxy injects into watches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WatchFault {
    /// The events of open watches, and of later ones, are held back until a `Resume`.
    Stall,
    /// Ends one `Stall`.
    Resume,
    /// The connections of the open watches break.
    Drop,
    /// The open watches are told that their resourceVersion is too old.
    Expire,
    /// The open watches stay open, and never deliver another event.
    Silence,
}

/// The faults that have been injected into the watches of one namespace.
#[derive(Clone, Copy, Default)]
pub struct FaultState {
    stalls: u32,
    /// The latest `Drop`, `Expire` or `Silence`.
    latest_interruption: Option<WatchFault>,
    /// How many times a `Drop`, an `Expire` or a `Silence` has been injected.
    interruptions: u32,
}

impl FaultState {
    pub fn record(&mut self, fault: WatchFault) {
        match fault {
            WatchFault::Stall => self.stalls += 1,
            WatchFault::Resume => self.stalls -= 1,
            _ => {
                self.latest_interruption = Some(fault);
                self.interruptions += 1;
            }
        }
    }
}

/// Wraps a watch's stream of events, so that injected faults take effect on the stream.
pub fn with_faults(events: Body, faults: watch::Receiver<FaultState>) -> Body {
    let earlier_interruptions = faults.borrow().interruptions;
    Body::from_stream(stream::unfold(Some((events.into_data_stream(), faults, true)), move |state| async move {
        let (mut events, mut faults, is_between_events) = state?;
        loop {
            let FaultState { stalls, latest_interruption, interruptions } = *faults.borrow_and_update();
            let interruption = if interruptions == earlier_interruptions { None } else { latest_interruption };
            match interruption {
                Some(WatchFault::Silence) => std::future::pending().await,
                Some(WatchFault::Expire) if is_between_events => return Some((Ok(Bytes::from(EXPIRED)), None)),
                Some(_) => return Some((Err(axum::Error::new("dropped")), None)),
                None => {}
            }
            tokio::select! {
                biased;
                Ok(()) = faults.changed() => {}
                chunk = events.next(), if stalls == 0 => {
                    let ends_an_event = chunk.as_ref()?.as_ref().is_ok_and(|bytes| bytes.ends_with(b"\n"));
                    return Some((chunk?, Some((events, faults, ends_an_event))));
                }
                else => return None,
            }
        }
    }))
}
