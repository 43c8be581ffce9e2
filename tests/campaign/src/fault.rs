//! This module injects a schedule's fault at one of the operator's API writes.

use std::{sync::Arc, thread, time::Duration};

use anyhow::Result;
use celld_testbed::{Call, CallFault, Hook, WatchFault};
use parking_lot::Mutex;

use crate::{
    environment::Environment,
    schedule::{Fault, Schedule},
};

/// An error status is returned for this many API writes in a row.
const ERROR_STATUS_WRITES: u64 = 3;
/// The caches stay stale for this long.
const STALE_CACHE_DURATION: Duration = Duration::from_secs(3);
/// The proxy takes the empty namespace to mean the cluster-wide watches.
const CLUSTER_WIDE: &str = "";

/// A run shares this state with its fault injector.
#[derive(Default)]
pub struct FaultState {
    /// The fault could have been injected at this many API writes so far.
    pub api_writes: u64,
    /// The fault was injected at the API write with this verb and resource.
    pub injected_at: Option<String>,
    /// This says why the fault could not be injected, or how the operator misbehaved under the fault.
    pub error: Option<String>,
    /// This many of the fault's hooks have started and not yet finished.
    pub running_hooks: usize,
    /// While this count is set, the proxy delays each delete of a Pod and adds one to the count.
    pub delayed_pod_deletes: Option<usize>,
}

/// The injector sees each of the operator's requests in one namespace, and decides which of them fail.
pub struct FaultInjector {
    state: Arc<Mutex<FaultState>>,
    call_fault: Option<CallFault>,
    /// The fault begins after this many API writes.
    writes_before_fault: u64,
    /// The fault lasts for this many API writes.
    faulty_writes: u64,
    /// An error status is also returned for the next live read of the Pods.
    fails_next_pod_read: bool,
    /// The exhaustive script does not count the writes of statuses and Events.
    counts_status_writes: bool,
}

impl FaultInjector {
    pub fn new(
        environment: &Arc<Environment>,
        namespace: &str,
        schedule: &Schedule,
        state: &Arc<Mutex<FaultState>>,
    ) -> Self {
        let is_error_status = matches!(schedule.fault, Some(Fault::Status(_)));
        Self {
            state: state.clone(),
            call_fault: schedule.fault.map(|fault| call_fault(environment, namespace, fault, state)),
            writes_before_fault: schedule.writes_before_fault,
            faulty_writes: if is_error_status { ERROR_STATUS_WRITES } else { 1 },
            fails_next_pod_read: is_error_status,
            counts_status_writes: !schedule.has_exhaustive_script(),
        }
    }

    /// Returns the fault for this request, or none if the proxy should forward the request as usual.
    pub fn intercept(&mut self, call: &Call) -> Option<CallFault> {
        let Call { verb, resource } = call;
        let mut state = self.state.lock();
        if *verb == "get" {
            if self.fails_next_pod_read && resource == "pods" && state.api_writes > self.writes_before_fault {
                self.fails_next_pod_read = false;
                return self.call_fault.clone();
            }
            return None;
        }

        let is_status_write = resource == "events" || resource == "celldfleets/status";
        if self.counts_status_writes || !is_status_write {
            let faulty_indexes = self.writes_before_fault..self.writes_before_fault + self.faulty_writes;
            let index = state.api_writes;
            state.api_writes += 1;
            if self.call_fault.is_some() && faulty_indexes.contains(&index) {
                state.injected_at.get_or_insert(format!("{verb} {resource}"));
                return self.call_fault.clone();
            }
        }

        if *verb == "delete"
            && resource == "pods"
            && let Some(count) = &mut state.delayed_pod_deletes
        {
            *count += 1;
            let state = self.state.clone();
            return Some(CallFault::Delay(Arc::new(move || {
                while state.lock().delayed_pod_deletes.is_some() {
                    thread::sleep(Duration::from_millis(50));
                }
            })));
        }
        None
    }
}

/// Returns what the proxy must do with a request to cause this fault.
fn call_fault(
    environment: &Arc<Environment>,
    namespace: &str,
    fault: Fault,
    state: &Arc<Mutex<FaultState>>,
) -> CallFault {
    let hook = |work: fn(&Arc<Environment>, &str) -> Result<()>| -> Hook {
        let environment = Arc::downgrade(environment);
        let namespace = namespace.to_owned();
        let state = state.clone();
        Arc::new(move || {
            state.lock().running_hooks += 1;
            let error = environment.upgrade().and_then(|environment| work(&environment, &namespace).err());
            let mut state = state.lock();
            state.running_hooks -= 1;
            state.error = error.map(|error| format!("{error:#}"));
        })
    };
    let fail_watches = |fault: WatchFault, namespaces: &[&str]| {
        let proxy = environment.proxy.clone();
        let namespaces: Vec<_> = namespaces.iter().map(ToString::to_string).collect();
        CallFault::Delay(Arc::new(move || {
            for namespace in &namespaces {
                proxy.inject_watch_fault(namespace, fault);
            }
        }))
    };
    match fault {
        Fault::KilledBeforeWrite => CallFault::LoseRequest(hook(|environment, _| environment.restart_operator())),
        Fault::KilledAfterWrite => CallFault::LoseReply(hook(|environment, _| environment.restart_operator())),
        Fault::LostReply => CallFault::LoseReply(Arc::new(|| ())),
        Fault::Status(code) => CallFault::Refuse(code),
        Fault::ApiServerRestart => CallFault::LoseReply(hook(|environment, _| environment.restart_api_server())),
        // The delayed write arrives after the next leader has begun.
        Fault::PausedLeader => CallFault::Delay(hook(|environment, _| environment.pause_leader())),
        Fault::DroppedWatches => fail_watches(WatchFault::Drop, &[namespace, CLUSTER_WIDE]),
        Fault::ExpiredWatches => fail_watches(WatchFault::Expire, &[namespace, CLUSTER_WIDE]),
        // Silencing the cluster-wide watches would stop every other run for minutes.
        Fault::SilentWatches => fail_watches(WatchFault::Silence, &[namespace]),
        Fault::StaleCaches => CallFault::Delay(hook(|environment, namespace| {
            stall_watches(environment, namespace);
            Ok(())
        })),
    }
}

/// Stalls the watches of a namespace and the cluster-wide watches. Another thread resumes them later.
fn stall_watches(environment: &Arc<Environment>, namespace: &str) {
    environment.proxy.inject_watch_fault(namespace, WatchFault::Stall);
    environment.proxy.inject_watch_fault(CLUSTER_WIDE, WatchFault::Stall);
    let environment = environment.clone();
    let namespace = namespace.to_owned();
    thread::spawn(move || {
        thread::sleep(STALE_CACHE_DURATION);
        environment.proxy.inject_watch_fault(&namespace, WatchFault::Resume);
        environment.proxy.inject_watch_fault(CLUSTER_WIDE, WatchFault::Resume);
    });
}
